"""A model on 127.0.0.1 for other people's agents. It speaks Anthropic Messages and OpenAI Responses."""

import json
import runpy
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from conftest import ROOT

anthropic_events = runpy.run_path(ROOT / "benches/tools/strict_model.py")["anthropic_events"]


def fresh(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def messages(reply):
    if isinstance(reply, str):
        events = list(anthropic_events([reply], None, 9))
    else:
        events = list(anthropic_events([], {"id": fresh("toolu"), **reply}, 9))
    events[0]["message"]["id"] = fresh("msg")  # Claude Code joins messages that share an id
    return events


def responses(reply):
    if isinstance(reply, str):
        content = [{"type": "output_text", "text": reply, "annotations": []}]
        item = {"type": "message", "id": fresh("msg"), "role": "assistant", "content": content}
    else:
        item = {"type": "custom_tool_call", "id": fresh("ctc"), "call_id": fresh("call"), **reply}
    response = {"id": fresh("resp")}
    usage = {"input_tokens": 9, "output_tokens": 2, "total_tokens": 11}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {**response, "output": [item], "usage": usage}},
    ]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        events = {"/v1/messages": messages, "/v1/responses": responses}.get(self.path.partition("?")[0])
        if not events or not self.server.replies:
            return self.send_error(400, "no reply is scripted for this request")
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events(self.server.replies.pop(0)):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())


class Model(ThreadingHTTPServer):
    """Each request takes the first of `replies`: a text, or the fields of a tool call."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies, self.requests = [], []
