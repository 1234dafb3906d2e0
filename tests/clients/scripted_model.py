"""A Chat Completions model on 127.0.0.1 for the replies that the strict one never gives."""

import json
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def call(tool, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        reply = self.server.replies.pop(0) if self.server.replies else "done"
        if isinstance(reply, int):
            return self.send_error(reply)
        if isinstance(reply, list):
            reply = {"tool_calls": [{"index": index, **each} for index, each in enumerate(reply)]}
        delta = {"content": reply} if isinstance(reply, str) else dict(reply)
        finish = delta.pop("finish", "tool_calls" if "tool_calls" in delta else "stop")
        chunk = {
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish}],
            "usage": {"prompt_tokens": 9, "completion_tokens": 2},
        }
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *_):
        pass


class ScriptedModel(ThreadingHTTPServer):
    """Each request takes the first of `replies`: a text, a list of calls, an HTTP status, or a delta's fields."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.replies = []
