"""Turning LangChain's messages into the store's."""

from dataclasses import replace

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage, convert_to_messages

from .._content import spelled, text_and_images
from ..messages import Call, Message, Reasoning, Usage


def as_message(value: object) -> BaseMessage | None:
    """The message that `value` stands for. A list with no reducer of LangGraph's may hold dicts, pairs or texts."""
    if isinstance(value, BaseMessage):
        return value
    try:
        return convert_to_messages([value])[0]  # type: ignore[list-item]
    except (ValueError, TypeError, KeyError, AttributeError, NotImplementedError):
        return None


def messages_of(value: object) -> list[Message]:
    """The messages that one element of a conversation becomes. There is always at least one."""
    message = as_message(value)
    if message is None:
        return [Message("notice", spelled(value))]
    text, images = text_and_images(message.content if isinstance(message.content, str) else message.content_blocks)
    if isinstance(message, HumanMessage):
        return [Message("user", text, images=images)]
    if isinstance(message, ToolMessage):
        call = Call(message.tool_call_id, message.name or "")
        text = text or ("" if images else spelled(message.content or ""))
        return [Message("tool_error" if message.status == "error" else "tool_result", text, call, images=images)]
    if not isinstance(message, AIMessage):
        return [Message("notice", text, images=images)]

    calls = [
        Message("tool_call", spelled(call["args"]), Call(call["id"] or "", call["name"] or ""))
        for call in (*message.tool_calls, *message.invalid_tool_calls)
    ]
    response = [Message("assistant", text, images=images), *calls] if text or images or not calls else calls
    thoughts = [block.get("reasoning") for block in message.content_blocks if block["type"] == "reasoning"]
    if any(thoughts):
        response[0] = replace(response[0], reasoning=[Reasoning(spelled(thought)) for thought in thoughts if thought])
    return response


def model_of(value: object) -> str | None:
    if not isinstance(value, AIMessage):
        return None
    metadata = value.response_metadata
    return spelled(metadata.get("model_name") or metadata.get("model") or metadata.get("model_id")) or None


def usage_of(message: AIMessage) -> Usage | None:
    counts = message.usage_metadata
    if counts is None:
        return None
    details: dict[str, object] = dict(counts.get("input_token_details") or {})
    read, written, for_minutes, for_hour = (
        _count(details.get(name))
        for name in ("cache_read", "cache_creation", "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")
    )
    # For Anthropic, the writes may be given only by how long they last.
    written = (for_minutes or 0) + (for_hour or 0) or written
    return Usage(_count(counts.get("input_tokens")), _count(counts.get("output_tokens")), read, written, for_hour)


def _count(value: object) -> int | None:
    return value if isinstance(value, int) and value >= 0 else None
