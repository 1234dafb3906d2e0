"""Saving one checkpoint: its values, and what it adds to the conversation."""

from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.checkpoint.base import ChannelVersions, Checkpoint, CheckpointMetadata
from langgraph.checkpoint.serde.base import SerializerProtocol

from .._journal import Entry, to_line
from ..messages import Message
from . import _snapshots
from ._messages import messages_of, model_of, usage_of
from ._snapshots import Snapshot, is_message_list
from ._thread import Saved, Thread
from ._values import NewValues, common_length

_USUAL_CHANNEL = "messages"

Numbered = list[tuple[int, Any]]
"""Elements of a conversation, each with the number of its value."""


class Put(NamedTuple):
    """The arguments of `put`."""

    thread_id: str
    namespace: str
    parent: str | None
    checkpoint: Checkpoint
    metadata: CheckpointMetadata
    new_versions: ChannelVersions


class _News(NamedTuple):
    """How a checkpoint changes the conversation."""

    follows: int | None
    said: Numbered
    """The new messages at its end."""
    inserted: Numbered
    """New messages before its end, such as a summary or an edit."""


class Step:
    """The entry for one checkpoint, made from the thread as it is now."""

    def __init__(self, thread: Thread, put: Put, serde: SerializerProtocol) -> None:
        self._thread = thread
        self._put = put
        self._serde = serde
        self._new = NewValues(thread.values)
        self._parent = thread.checkpoints.get((put.namespace, put.parent or ""))
        self._snapshots: dict[tuple[str, str], Snapshot] = {}
        self._lists: dict[str, list[int]] = {}
        """The elements of each list that may be the conversation, and has changed."""

    def entry(self) -> Entry:
        put = self._put
        channels = {name: self._channel(name, value) for name, value in put.checkpoint["channel_values"].items()}
        body = {key: value for key, value in put.checkpoint.items() if key != "channel_values"}
        body_number, metadata = (self._new.add(self._serde.dumps_typed(value)) for value in (body, put.metadata))
        versions = {name: it for name, it in put.checkpoint["channel_versions"].items() if name in channels}
        earlier = self._thread.checkpoints.get((put.namespace, put.checkpoint["id"]))
        entry = Entry(b"", on_saved=self._note_saved)
        said, tip = (earlier.said, earlier.tip) if earlier else self._add_news(entry)
        saved = Saved(
            put.namespace, put.checkpoint["id"], put.parent, body_number, metadata, channels, versions, said, tip
        )
        entry.lines = b"".join(self._new.lines) + to_line({"checkpoint": saved})
        return entry

    def _note_saved(self) -> None:
        self._new.note_saved()
        self._thread.snapshots.update(self._snapshots)

    def _channel(self, name: str, value: Any) -> int:
        parent = self._parent
        if parent and name in parent.versions and name not in self._put.new_versions:
            # A copy of a checkpoint has no new versions, and yet differs from its parent.
            if parent.versions[name] == self._put.checkpoint["channel_versions"].get(name):
                return parent.channels[name]
        if is_message_list(value) and value:
            # Each call of a subgraph has a namespace of its own, but mostly the same messages.
            graph = "|".join(part.partition(":")[0] for part in self._put.namespace.split("|"))
            before = self._thread.snapshots.get((graph, name), _snapshots.EMPTY)
            after = self._snapshots[graph, name] = _snapshots.take(value, before, self._new, self._serde)
            self._lists[name] = after.numbers
        elif name == _USUAL_CHANNEL and type(value) is list:
            self._lists[name] = self._new.add_each(self._serde.dumps_typed(value))
        else:
            return self._new.add(self._serde.dumps_typed(value))
        return self._new.add_list(self._lists[name])

    def _add_news(self, entry: Entry) -> tuple[list[int], int | None]:
        """Adds what is new in the conversation to `entry`, and returns the checkpoint's `said` and `tip`."""
        tip = self._parent.tip if self._parent else None
        news = self._news(tip)
        if news is None:
            return [], tip
        for number, message in news.inserted + news.said:
            if isinstance(message, AIMessage) and (usage := usage_of(message)):
                # A message keeps its id in a subgraph, a fork or another thread, so its request counts once.
                name = message.id or f"{self._put.thread_id} {number}"
                request = f"{name} {usage.input_tokens} {usage.output_tokens}"
                entry.requests.append((request, model_of(message) or "unknown", usage))
        if self._put.namespace:
            return [], None

        entry.follow(news.follows)
        for _, element in news.inserted:
            # These take the id of the message that they follow, so that the next messages come after them.
            texts = (message.text for message in messages_of(element))
            entry.messages += [(str(news.follows), Message("notice", text), None) for text in texts if text]
        say(entry, news.said)
        said = [number for number, _ in news.said]
        return said, said[-1] if said else news.follows

    def _news(self, tip: int | None) -> _News | None:
        values = self._put.checkpoint["channel_values"]
        has_usual = _USUAL_CHANNEL in values or _USUAL_CHANNEL in self._put.checkpoint["channel_versions"]
        channel = _USUAL_CHANNEL if has_usual else next((name for name in values if name in self._lists), "")
        if channel not in self._lists:
            is_delta = channel in self._put.new_versions and type(values.get(channel)) is not list
            return _News(tip, self._written(channel), []) if is_delta else None

        now, elements = self._lists[channel], values[channel]
        saved = self._parent.channels.get(channel) if self._parent else None
        before = [] if saved is None else self._thread.values.elements(saved) or []
        kept = common_length(before, now)
        if kept == len(before):
            return _News(tip, list(zip(now[kept:], elements[kept:], strict=False)), []) if kept < len(now) else None
        # The list was trimmed or edited. The session keeps all that was said, and gains only what is new.
        known = set(before)
        numbered = list(zip(now, elements, strict=False))
        end = next((index + 1 for index in reversed(range(len(now))) if now[index] in known), 0)
        inserted = [(number, element) for number, element in numbered[:end] if number not in known]
        return _News(now[end - 1] if end else tip, numbered[end:], inserted)

    def _written(self, channel: str) -> Numbered:
        """The new messages of a `DeltaChannel`. A checkpoint has no list for that, so they are its parent's writes."""
        thread = self._thread
        writes = [write for write in thread.writes_of(self._parent) if write.channel == channel] if self._parent else []
        numbers = [number for write in writes for number in thread.values.elements(write.value) or [write.value]]
        # A subgraph writes back the messages that it was given, too.
        numbers = [number for number in numbers if number not in thread.said]
        written: Numbered = []
        for number, typed in zip(numbers, thread.values.load(numbers), strict=True):
            value = self._serde.loads_typed(typed)
            elements = value if isinstance(value, list) else [value]
            written += [(number, element) for element in elements if not isinstance(element, RemoveMessage)]
        return written


def say(entry: Entry, elements: Numbered) -> None:
    """Adds the messages of `elements` to `entry`."""
    for number, element in elements:
        entry.messages += [(str(number), message, model_of(element)) for message in messages_of(element)]
