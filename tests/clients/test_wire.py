"""The vendors' SDKs judge every request of `cargo test`, and the streams that its mock played.

`cargo test` leaves them in the folder that RAW_WIRE_LOG names.
"""

import json
import os
from pathlib import Path

import anthropic
import httpx2
import jsonschema
import openai
import pydantic
import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

CHAT, RESPONSES, ANTHROPIC = "openai-chat-completions", "openai-responses", "anthropic-messages"
PARAMS = {
    CHAT: CompletionCreateParamsStreaming,
    RESPONSES: ResponseCreateParamsStreaming,
    ANTHROPIC: MessageCreateParamsStreaming,
}
# What other services add to OpenAI's chat format. Each is sent only to a service that has it.
CHAT_EXTENSIONS = {"reasoning", "reasoning_content", "reasoning_details", "extra_content", "cache_control"}
PROMPT = [{"role": "user", "content": "hi"}]


def logged(method, part):
    files = Path(os.environ["RAW_WIRE_LOG"]).iterdir()
    exchanges = (json.loads(text) for file in files if (text := file.read_text()))
    return [exchange[part] for exchange in exchanges if exchange["method"] == method and exchange[part]]


def outline(value, left_out):
    """The value without free text or repeats, so that alike requests are checked once."""
    if isinstance(value, dict):
        return {key: outline(inner, left_out) for key, inner in value.items() if key not in left_out}
    if isinstance(value, list):
        return list({json.dumps(inner): inner for inner in (outline(item, left_out) for item in value)}.values())
    return "text" if isinstance(value, str) and (len(value) > 40 or " " in value) else value


def validator(method):
    params = pydantic.TypeAdapter(list[PARAMS[method]], config=pydantic.ConfigDict(extra="forbid"))
    return jsonschema.Draft202012Validator(params.json_schema())


@pytest.mark.parametrize("method", PARAMS)
def test_requests_fit_the_types_of_the_sdk(method):
    left_out = CHAT_EXTENSIONS if method == CHAT else set()
    requests = {json.dumps(outline(request, left_out)) for request in logged(method, "request")}
    assert len(requests) > 20
    check = validator(method)
    for request in map(json.loads, requests):
        check.validate([request])
    assert not check.is_valid([{**request, "no_such_field": 1}])
    assert not check.is_valid([{**request, "input" if method == RESPONSES else "messages": [{"role": "nobody"}]}])


def client(kind, stream):
    answer = httpx2.MockTransport(
        lambda _: httpx2.Response(200, headers={"content-type": "text/event-stream"}, text=stream)
    )
    options = {"base_url": "http://127.0.0.1", "api_key": "none", "_strict_response_validation": True}
    return kind(http_client=httpx2.Client(transport=answer), **options)


def chat_ending(stream):
    state = ChatCompletionStreamState()
    for chunk in client(openai.OpenAI, stream).chat.completions.create(model="m", messages=PROMPT, stream=True):
        state.handle_chunk(chunk)
    [choice] = state.current_completion_snapshot.choices
    return "refusal" if choice.message.refusal else choice.finish_reason


def responses_ending(stream):
    with client(openai.OpenAI, stream).responses.stream(model="m", input=PROMPT) as events:
        *_, last = events
    parts = [part.type for item in last.response.output if item.type == "message" for part in item.content]
    return "refusal" if "refusal" in parts else last.response.status


def anthropic_ending(stream):
    with client(anthropic.Anthropic, stream).messages.stream(model="m", max_tokens=9, messages=PROMPT) as events:
        return events.get_final_message().stop_reason


@pytest.mark.parametrize(
    ("method", "ending", "expected"),
    [
        (CHAT, chat_ending, {"stop", "tool_calls", "length", "refusal", "error"}),
        (RESPONSES, responses_ending, {"completed", "incomplete", "refusal", "failed"}),
        (ANTHROPIC, anthropic_ending, {"end_turn", "tool_use", "max_tokens", "refusal", "error"}),
    ],
)
def test_the_sdk_reads_the_streams_of_the_mock(method, ending, expected):
    endings = set()
    for stream in set(logged(method, "stream")):
        try:
            endings.add(ending(stream))
        except (openai.APIResponseValidationError, anthropic.APIResponseValidationError):
            raise
        except (openai.APIError, anthropic.APIError):
            assert '"error":' in stream
            endings.add("error")
    assert endings == expected


def test_the_sdks_read_the_streams_of_the_python_mock(sandbox):
    url = sandbox.config["models"]["m"]["base_url"]
    options = {"api_key": "none", "_strict_response_validation": True}
    for line, text in [("hi", "reply 1"), ('CALL bash {"command": "true"}', None)]:
        request = {"model": "m", "messages": [{"role": "user", "content": line}], "max_tokens": 9}
        with openai.OpenAI(base_url=url, **options).chat.completions.stream(**request) as events:
            message = events.get_final_completion().choices[0].message
        assert message.content == text if text else message.tool_calls[0].function.name == "bash"
        with anthropic.Anthropic(base_url=url.removesuffix("/v1"), **options).messages.stream(**request) as events:
            [block] = events.get_final_message().content
        assert block.text == text if text else block.input == {"command": "true"}
