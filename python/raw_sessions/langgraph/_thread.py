"""The checkpoints of one thread, as its journal has them. Beside the lines of `_values`, it has these:

    {"checkpoint": [NS, ID, PARENT, BODY, METADATA, {CHANNEL: N}, {CHANNEL: VERSION}, [N, ...], TIP]}
    {"writes": [NS, ID, TASK, PATH, [[INDEX, CHANNEL, N], ...]]}
    {"remove": [[NS, ID], ...]}

BODY, METADATA and each N are the numbers of values.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from langgraph.checkpoint.base import writes_sort_key

from ._snapshots import Snapshot
from ._values import Values


class Saved(NamedTuple):
    """A checkpoint."""

    namespace: str
    id: str
    parent: str | None
    body: int
    """All its fields but `channel_values`."""
    metadata: int
    channels: dict[str, int]
    versions: dict[str, str | int | float]
    """The versions of those channels."""
    said: list[int]
    """The messages that it added to the session."""
    tip: int | None
    """The message that the next ones follow."""


class Write(NamedTuple):
    """What a task wrote to one channel."""

    task_path: str
    task_id: str
    position: int
    channel: str
    value: int


class Thread:
    def __init__(self) -> None:
        self.values = Values()
        self.checkpoints: dict[tuple[str, str], Saved] = {}
        """By namespace and id. This includes removed ones, as a `DeltaChannel` needs the writes of all ancestors."""
        self.snapshots: dict[tuple[str, str], Snapshot] = {}
        """The last list of messages in each graph's channels."""
        self.said: set[int] = set()
        """The messages that the session has, on any branch."""
        self._listed: defaultdict[str, set[str]] = defaultdict(set)
        self._latest: dict[str, str] = {}
        self._writes: defaultdict[tuple[str, str], dict[tuple[str, int], Write]] = defaultdict(dict)

    def replay(self, line: bytes) -> None:
        if self.values.replay(line):
            return
        match json.loads(line):
            case {"checkpoint": fields}:
                saved = Saved(*fields)
                self.checkpoints[saved.namespace, saved.id] = saved
                self.said.update(saved.said)
                self._listed[saved.namespace].add(saved.id)
                self._latest[saved.namespace] = max(saved.id, self._latest.get(saved.namespace, ""))
            case {"writes": [namespace, checkpoint, task_id, task_path, writes]}:
                known = self._writes[namespace, checkpoint]
                for position, channel, value in writes:
                    # An error or an interrupt has a negative position, and replaces an earlier one.
                    if position < 0 or (task_id, position) not in known:
                        known[task_id, position] = Write(task_path, task_id, position, channel, value)
            case {"remove": removed}:
                for namespace, checkpoint in removed:
                    self._listed[namespace].discard(checkpoint)
                self._latest = {namespace: max(ids) for namespace, ids in self._listed.items() if ids}

    def find(self, namespace: str, id: str | None) -> Saved | None:
        """The checkpoint with this id, or with none, the latest."""
        id = id or self._latest.get(namespace)
        return self.checkpoints[namespace, id] if id and id in self._listed.get(namespace, ()) else None

    def listed(self) -> Iterator[Saved]:
        """The checkpoints that have not been removed."""
        return (self.checkpoints[namespace, id] for namespace, ids in self._listed.items() for id in ids)

    def parent_of(self, saved: Saved) -> Saved | None:
        return self.checkpoints.get((saved.namespace, saved.parent or ""))

    def ancestry(self, start: Saved | None) -> Iterator[Saved]:
        """`start` and the checkpoints before it, nearest first."""
        met = set()
        while start is not None and start.id not in met:
            met.add(start.id)
            yield start
            start = self.parent_of(start)

    def writes_of(self, saved: Saved) -> list[Write]:
        """What tasks have written since a checkpoint, in the order in which the graph applies it."""
        writes = self._writes.get((saved.namespace, saved.id), {}).values()
        return sorted(writes, key=lambda write: writes_sort_key(write.task_path, write.task_id, write.position))
