"""Telling which messages of a long list are saved already, without serialising them again.

A node may change a message in place, so it is not enough that a list has the same objects as before. Each message is
compared, field by field, with a private copy of what was saved.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.base import SerializerProtocol

from ._values import NewValues

_PARTS: list[Callable[[Any], object]] = [type, vars, operator.attrgetter("__pydantic_extra__")]
"""All that is serialised of a message. Each is compared for a whole list at once, which runs in C."""


class Snapshot(NamedTuple):
    """A list of messages as it was saved."""

    numbers: list[int]
    """The number of each message's value."""
    parts: list[list[object]]
    """For each of `_PARTS`, that part of each message."""


EMPTY = Snapshot([], [[] for _ in _PARTS])


def is_message_list(value: object) -> bool:
    return type(value) is list and all(issubclass(kind, BaseMessage) for kind in set(map(type, value)))


def take(messages: list[BaseMessage], before: Snapshot, new: NewValues, serde: SerializerProtocol) -> Snapshot:
    """The snapshot of `messages`. Those that differ from `before` are added to `new`."""
    # A later step may be changing the list by now.
    messages = messages.copy()
    shared = min(len(messages), len(before.numbers))
    differing = set(range(shared, len(messages)))
    saved_parts = [part[:shared] for part in before.parts]
    for part_of, saved in zip(_PARTS, saved_parts, strict=True):
        present = list(map(part_of, messages[:shared]))
        if not _are_equal(present, saved):
            differing.update(index for index in range(shared) if not _are_equal(present[index], saved[index]))

    room = len(messages) - shared
    after = Snapshot(before.numbers[:shared] + [0] * room, [part + [None] * room for part in saved_parts])
    changed = sorted(differing)
    typed = serde.dumps_typed([messages[index] for index in changed])
    for index, number, copy in zip(changed, new.add_each(typed), serde.loads_typed(typed), strict=True):
        after.numbers[index] = number
        for part_of, part in zip(_PARTS, after.parts, strict=True):
            # A message of a class that may not be imported comes back as a dict, and so never counts as unchanged.
            part[index] = part_of(copy) if isinstance(copy, BaseMessage) else None
    return after


def _are_equal(one: object, other: object) -> bool:
    try:
        return one == other
    except (ValueError, RuntimeError):
        # An array of NumPy or PyTorch in a field cannot say whether it is equal.
        return False
