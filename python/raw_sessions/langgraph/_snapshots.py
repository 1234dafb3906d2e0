"""Telling which messages of a long list are saved already, without serialising them again.

A node may change a message in place, so it is not enough that a list has the same objects as before. Each message is
compared, field by field, with a private copy of what was saved.
"""

import operator
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.base import SerializerProtocol

from ._values import NewValues

_fields = operator.attrgetter("__class__", "__dict__", "__pydantic_extra__")


class Snapshot(NamedTuple):
    """A list of messages as it was saved: the fields of each, and the number of its value."""

    fields: list[Any]
    numbers: list[int]


EMPTY = Snapshot([], [])


def is_message_list(value: object) -> bool:
    return type(value) is list and all(issubclass(kind, BaseMessage) for kind in set(map(type, value)))


def take(messages: list[BaseMessage], before: Snapshot, new: NewValues, serde: SerializerProtocol) -> Snapshot:
    """The snapshot of `messages`. Those that differ from `before` are added to `new`."""
    # A later step may be changing the list by now.
    messages = messages.copy()
    fields = list(map(_fields, messages))
    shared = min(len(fields), len(before.fields))
    changed = list(range(shared, len(fields)))
    if not _are_equal(fields[:shared], before.fields[:shared]):
        changed += [index for index in range(shared) if not _are_equal(fields[index], before.fields[index])]

    room = len(fields) - shared
    after = Snapshot(before.fields[:shared] + [None] * room, before.numbers[:shared] + [0] * room)
    typed = serde.dumps_typed([messages[index] for index in changed])
    for index, number, copy in zip(changed, new.add_each(typed), serde.loads_typed(typed), strict=True):
        after.numbers[index] = number
        after.fields[index] = _fields(copy) if isinstance(copy, BaseMessage) else None
    return after


def _are_equal(one: object, other: object) -> bool:
    try:
        return one == other
    except (ValueError, RuntimeError):
        # An array of NumPy or PyTorch in a field cannot say whether it is equal.
        return False
