"""The scripted chat model, which also answers OpenAI's Responses API with no streaming."""

import json

from agent_model import Refused, check_responses, fresh
from chat_model import INPUT_TOKENS, OUTPUT_TOKENS, ChatModel, Handler, call_in


class ResponsesHandler(Handler):
    def do_POST(self):
        if not self.path.endswith("/responses"):
            return super().do_POST()
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        try:
            check_responses(request)
        except Refused as refusal:
            self.server.refusals.append(str(refusal))
            return self.send_error(400, str(refusal))
        roles = [
            {"role": "assistant" if it.get("type") == "function_call" else "tool", **it} for it in request["input"]
        ]
        reply = self.server.reply_to(roles, bool(request.get("tools")))
        if call := call_in(reply):
            item = {**call, "type": "function_call", "id": fresh("fc"), "call_id": call["id"]}
        else:
            content = [{"type": "output_text", "text": reply, "annotations": []}]
            item = {"type": "message", "id": fresh("msg"), "role": "assistant", "content": content}
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": 0}
        response = {"id": fresh("resp"), "model": request["model"], "status": "completed", "usage": usage}
        self.send("application/json", json.dumps({**response, "output": [{**item, "status": "completed"}]}))


class ResponsesModel(ChatModel):
    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = ResponsesHandler
