"""A model on 127.0.0.1 for other people's agents. It speaks Anthropic Messages and OpenAI Responses,
and refuses the histories that they refuse."""

import json
import re
import runpy
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

strict = runpy.run_path(Path(__file__).resolve().parents[2] / "benches/tools/strict_model.py")
anthropic_events, require, Refused = strict["anthropic_events"], strict["require"], strict["Refused"]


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


def check_messages(request):
    # Claude Code puts system messages among the others.
    strict["check_anthropic"]([message for message in request["messages"] if message["role"] != "system"])


def check_responses(request):
    waiting, seen = set(), set()
    for n, item in enumerate(request["input"]):
        kind = item.get("type", "message")
        if kind.endswith("_call"):
            require(0 < len(item["call_id"]) <= 64 and item["call_id"] not in seen, f"input[{n}]: bad call id")
            require(re.fullmatch(r"[\w-]{1,64}", item["name"], re.A), f"input[{n}]: bad tool name")
            waiting.add(item["call_id"])
            seen.add(item["call_id"])
        elif kind.endswith("_call_output"):
            require(item["call_id"] in waiting, f"input[{n}]: output without a call")
            waiting.remove(item["call_id"])
        require(kind != "reasoning", f"input[{n}]: reasoning that this model did not write")
        require(item.get("role") != "user" or not waiting, f"input[{n}]: calls without an output")
    require(not waiting, "the last calls have no output")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        events = {"/v1/messages": messages, "/v1/responses": responses}.get(self.path.partition("?")[0])
        if not events or not self.server.replies:
            return self.send_error(400, "no reply is scripted for this request")
        try:
            (check_messages if events is messages else check_responses)(request)
        except Refused as refusal:
            self.server.refusals.append(str(refusal))
            return self.send_error(400, str(refusal))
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
        self.replies, self.requests, self.refusals = [], [], []
