"""A session for the OpenAI Agents SDK."""

import asyncio
import json
import uuid
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from agents import RunContextWrapper, TResponseInputItem
from agents.memory import SessionABC, SessionSettings, await_session_mutation
from agents.usage import RequestUsage

from ._content import spelled, text_and_images
from ._journal import Entry, Journals, to_line
from .messages import Call, Message, Reasoning, Usage
from .store import StrPath

__all__ = ["RawSession"]

_SOURCE = "openai-agents"
_POP = to_line(["pop"])
"""The line that takes back the last item. Every other line is an item."""

_Item = Mapping[str, Any]
_Run = RunContextWrapper[Any]


class RawSession(SessionABC):
    """The conversation `session_id`, in the store in `folder`, or in the one that the `raw` command uses.

    The SDK tells a session how many tokens each request used, but with the Responses API not which model answered.
    Name the `model` to have those requests priced. `workspace` is the folder that a new session is listed under.
    """

    def __init__(
        self,
        session_id: str,
        folder: StrPath | None = None,
        *,
        model: str | None = None,
        workspace: StrPath = ".",
        session_settings: SessionSettings | None = None,
    ) -> None:
        self.session_id = session_id
        self.session_settings = session_settings or SessionSettings()
        self._model = model
        self._journals = Journals(_SOURCE, _Items, folder, workspace)
        self._saved_requests: weakref.WeakKeyDictionary[_Run, int] = weakref.WeakKeyDictionary()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Lets go of the store, as is needed before a fork. A later call opens it again."""
        self._journals.close()

    # The SDK passes `wrapper`, which has the run's usage, only if all four of these methods take it.

    async def get_items(self, limit: int | None = None, *, wrapper: _Run | None = None) -> list[TResponseInputItem]:
        """The items as they were added, or only the last `limit` of them."""
        self._unsaved_requests(wrapper)
        if limit is None and self.session_settings is not None:
            limit = self.session_settings.limit
        return await asyncio.to_thread(self._get, limit)

    async def add_items(self, items: list[TResponseInputItem], *, wrapper: _Run | None = None) -> None:
        """Adds items in one durable commit."""
        if not items:
            return
        requests = self._unsaved_requests(wrapper)
        await await_session_mutation(asyncio.to_thread(self._add, items, requests))
        if wrapper is not None:
            self._saved_requests[wrapper] += len(requests)

    async def pop_item(self, *, wrapper: _Run | None = None) -> TResponseInputItem | None:
        """Takes back the last item. The session's tree keeps it, on another branch."""
        return await await_session_mutation(asyncio.to_thread(self._pop))

    async def clear_session(self, *, wrapper: _Run | None = None) -> None:
        """Deletes the session from the store."""
        await await_session_mutation(asyncio.to_thread(self._journals.delete, self.session_id))

    def _unsaved_requests(self, run: _Run | None) -> list[RequestUsage]:
        if run is None:
            return []
        requests = run.usage.request_usage_entries
        # A run that is resumed from its saved state starts with the requests that it had made by then.
        return requests[self._saved_requests.setdefault(run, len(requests)) :]

    def _get(self, limit: int | None) -> list[TResponseInputItem]:
        with self._journals.lock(self.session_id) as journal:
            lines = journal.read().lines
            if limit is not None and limit >= 0:
                lines = lines[max(len(lines) - limit, 0) :]
            array = b"[" + b",".join(lines) + b"]"
        items: list[TResponseInputItem] = json.loads(array)
        return items

    def _add(self, items: Sequence[_Item], requests: Sequence[RequestUsage]) -> None:
        if not all(isinstance(item, dict) for item in items):
            raise TypeError("each item must be a dict, as the SDK's input items are")
        lines = b"".join(map(to_line, items))
        model = _model_of(items) or self._model
        messages = _messages_of(items)
        usage = [(uuid.uuid4().hex, model or "unknown", _usage_of(request)) for request in requests]

        def entry_for(saved: _Items) -> Entry:
            numbered = [(str(saved.count + index), message, model) for index, message in messages]
            entry = Entry(lines, numbered, usage)
            entry.follow(saved.last_with_message(len(saved.lines)))
            return entry

        with self._journals.lock(self.session_id) as journal:
            journal.append(entry_for)

    def _pop(self) -> TResponseInputItem | None:
        popped: TResponseInputItem | None = None

        def entry_for(saved: _Items) -> Entry | None:
            nonlocal popped
            popped = json.loads(saved.lines[-1]) if saved.lines else None
            if popped is None:
                return None
            entry = Entry(_POP)
            entry.follow(saved.last_with_message(len(saved.lines) - 1))
            return entry

        with self._journals.lock(self.session_id) as journal:
            journal.read()
            journal.append(entry_for)
        return popped


class _Items:
    """The items that have not been taken back, as JSON. An item's number is that of its line in the journal."""

    def __init__(self) -> None:
        self.lines: list[bytes] = []
        self.numbers: list[int] = []
        self.count = 0

    def replay(self, line: bytes) -> None:
        if line == _POP:
            self.lines.pop()
            self.numbers.pop()
        else:
            self.lines.append(line)
            self.numbers.append(self.count)
        self.count += 1

    def last_with_message(self, end: int) -> int | None:
        """The number of the last item before the index `end` that has a message of its own."""
        for index in reversed(range(end)):
            if json.loads(self.lines[index]).get("type") != "reasoning":
                return self.numbers[index]
        return None


def _messages_of(items: Sequence[_Item]) -> list[tuple[int, Message]]:
    """Each item's message, with the item's index. Reasoning goes with the message after it."""
    messages = []
    reasoning: list[Reasoning] = []
    for index, item in enumerate(items):
        if item.get("type") == "reasoning":
            thought, _ = text_and_images(item.get("content") or item.get("summary"))
            if thought:
                reasoning.append(Reasoning(thought))
            continue
        message = _message_of(item)
        messages.append((index, replace(message, reasoning=reasoning) if reasoning else message))
        reasoning = []
    return messages


def _message_of(item: _Item) -> Message:
    kind = spelled(item.get("type") or "message")
    if kind == "message":
        text, images = text_and_images(item.get("content"))
        role = item.get("role")
        return Message(role if role in ("user", "assistant") else "notice", text, images=images)
    call_id = item.get("call_id")
    if call_id and kind.endswith("_output"):
        text, images = text_and_images(item.get("output"))
        has_failed = item.get("status") == "failed"
        return Message("tool_error" if has_failed else "tool_result", text, Call(spelled(call_id), ""), images=images)
    if call_id and kind.endswith("_call"):
        arguments = next((item[key] for key in ("arguments", "input", "action", "operation") if key in item), None)
        tool = item.get("name") or kind.removesuffix("_call")
        return Message("tool_call", spelled(arguments), Call(spelled(call_id), spelled(tool)))
    # This is a tool that the provider ran, or a kind of item that is newer than this adapter.
    return Message("notice", spelled({key: value for key, value in item.items() if key != "encrypted_content"}))


def _model_of(items: Sequence[_Item]) -> str | None:
    """The model that Chat Completions names in its items."""
    for item in items:
        provider_data = item.get("provider_data")
        if isinstance(provider_data, dict) and provider_data.get("model"):
            return spelled(provider_data["model"])
    return None


def _usage_of(request: RequestUsage) -> Usage:
    details = request.input_tokens_details
    return Usage(request.input_tokens, request.output_tokens, details.cached_tokens, details.cache_write_tokens)
