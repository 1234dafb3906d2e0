"""A model on 127.0.0.1 that speaks Chat Completions and Gemini's API, and answers each prompt from a script.

Agents also ask for titles and summaries, in an order of their own, so a reply is chosen by what the request holds.
"""

import json
import re
import runpy
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

strict = runpy.run_path(Path(__file__).resolve().parents[2] / "benches/tools/strict_model.py")
require, Refused = strict["require"], strict["Refused"]
SUMMARY = "<state_snapshot>the gist of it</state_snapshot>"
INPUT_TOKENS, OUTPUT_TOKENS = 2000, 2


def check_gemini(contents):
    waiting = []
    for n, turn in enumerate(contents):
        require(turn["parts"], f"contents[{n}]: no parts")
        answered = [part["functionResponse"]["name"] for part in turn["parts"] if "functionResponse" in part]
        require(sorted(answered) == sorted(waiting), f"contents[{n}]: results {answered} for calls {waiting}")
        waiting = [part["functionCall"]["name"] for part in turn["parts"] if "functionCall" in part]
        require(all(re.fullmatch(r"[\w.:-]{1,64}", name, re.A) for name in waiting), f"contents[{n}]: bad tool name")
    require(not waiting, "the last calls have no result")


def gemini_response(reply):
    part = {"text": reply} if isinstance(reply, str) else {"functionCall": {"name": reply[0], "args": reply[1]}}
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS},
    }


def call_in(reply):
    if isinstance(reply, str):
        return None
    return {"id": f"call_{uuid.uuid4().hex[:24]}", "name": reply[0], "arguments": json.dumps(reply[1])}


def chat_chunks(reply):
    call = call_in(reply)
    name = f"chatcmpl-{uuid.uuid4().hex}"
    return [{**chunk, "id": name} for chunk in strict["openai_events"]([] if call else [reply], call, INPUT_TOKENS)]


def chat_completion(reply):
    message = {"role": "assistant", "content": reply}
    if call := call_in(reply):
        message.update(content=None, tool_calls=[{"id": call.pop("id"), "type": "function", "function": call}])
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if call else "stop"}
    return {**chat_chunks(reply)[-1], "object": "chat.completion", "choices": [choice]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if ":countTokens" in self.path:
            return self.send("application/json", json.dumps({"totalTokens": len(json.dumps(request)) // 4}))
        is_gemini = "contents" in request
        messages = request["contents" if is_gemini else "messages"]
        self.server.requests.append(request)
        try:
            (check_gemini if is_gemini else strict["check_openai"])(messages)
        except Refused as refusal:
            self.server.refusals.append(str(refusal))
            return self.send_error(400, str(refusal))
        reply = self.server.reply_to(messages, bool(request.get("tools")))
        if not request.get("stream") and "stream" not in self.path:
            return self.send("application/json", json.dumps((gemini_response if is_gemini else chat_completion)(reply)))
        events = map(json.dumps, [gemini_response(reply)] if is_gemini else chat_chunks(reply))
        self.send(
            "text/event-stream",
            "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"][: -1 if is_gemini else None]),
        )

    def send(self, kind, body):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class ChatModel(ThreadingHTTPServer):
    """`scripts` has the replies to each prompt, in order: a text, or a tool's name and arguments."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scripts, self.requests, self.refusals = {}, [], []
        self.is_summarising = False

    def reply_to(self, messages, has_tools):
        steps = 0
        asks_for_summary = not has_tools and "<state_snapshot>" in json.dumps(messages[-1])
        for message in [] if self.is_summarising or asks_for_summary else reversed(messages):
            steps += message["role"] in ("assistant", "model")
            said = json.dumps(message, ensure_ascii=False) if message["role"] == "user" else ""
            for prompt, replies in reversed(self.scripts.items()):
                if prompt in said:
                    return replies[min(steps, len(replies) - 1) if has_tools else -1]
        return SUMMARY
