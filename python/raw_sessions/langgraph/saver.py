"""LangGraph's checkpointer interface, on journals."""

import asyncio
import builtins
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from typing import Any, Self

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
    get_checkpoint_id,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from .._journal import Entry, Journals, to_line
from ..errors import ConflictError, InvalidInputError
from ..store import StrPath
from ._step import Put, Step, say
from ._thread import Saved, Thread
from ._values import NewValues

_SOURCE = "langgraph"
_VERSION_DIGITS = 32
"""How long the number is that the versions of LangGraph's own savers start with."""


class RawSaver(BaseCheckpointSaver[int | str]):  # type: ignore[type-var]
    """Keeps each thread as a session, in the store in `folder`, or in the one that the `raw` command uses.

    It serves synchronous and asynchronous graphs alike. `workspace` is the folder that a new session is listed under.
    """

    def __init__(
        self, folder: StrPath | None = None, *, workspace: StrPath = ".", serde: JsonPlusSerializer | None = None
    ) -> None:
        super().__init__(serde=serde)
        self._journals = Journals(_SOURCE, Thread, folder, workspace)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Lets go of the store, as is needed before a fork. A later call opens it again."""
        self._journals.close()

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        thread_id, namespace = _place_of(config)
        with self._journals.lock(thread_id) as journal:
            thread = journal.read()
            saved = thread.find(namespace, get_checkpoint_id(config))
            return None if saved is None else self._tuple(thread_id, thread, saved)

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        wanted = config.get("configurable", {}) if config else {}
        end = get_checkpoint_id(before) if before else None

        def is_wanted(thread: Thread, saved: Saved) -> bool:
            return (
                wanted.get("checkpoint_ns") in (None, saved.namespace)
                and (wanted.get("checkpoint_id") or saved.id) == saved.id
                and (end is None or saved.id < end)
                and (not filter or self._has_metadata(thread, saved, filter))
            )

        found = []
        for thread_id in [str(wanted["thread_id"])] if "thread_id" in wanted else self._thread_ids():
            with self._journals.lock(thread_id) as journal:
                thread = journal.read()
                found += [(it.id, thread_id, it.namespace) for it in thread.listed() if is_wanted(thread, it)]
        for id, thread_id, namespace in sorted(found, reverse=True)[:limit]:
            if checkpoint := self.get_tuple(_config(thread_id, namespace, id)):
                yield checkpoint

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        thread_id, namespace = _place_of(config)
        metadata = get_checkpoint_metadata(config, metadata)
        put = Put(thread_id, namespace, get_checkpoint_id(config), checkpoint, metadata, new_versions)
        with self._journals.lock(thread_id) as journal:
            journal.append(lambda thread: Step(thread, put, self.serde).entry())
        return _config(thread_id, namespace, checkpoint["id"])

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        thread_id, namespace = _place_of(config)
        typed = [(channel, self.serde.dumps_typed(value)) for channel, value in writes]

        def entry_for(thread: Thread) -> Entry:
            new = NewValues(thread.values)
            numbered = [
                (WRITES_IDX_MAP.get(channel, index), channel, new.add(value))
                for index, (channel, value) in enumerate(typed)
            ]
            record = {"writes": [namespace, get_checkpoint_id(config), task_id, task_path, numbered]}
            return Entry(b"".join(new.lines) + to_line(record), on_saved=new.note_saved)

        with self._journals.lock(thread_id) as journal:
            journal.append(entry_for)

    def delete_thread(self, thread_id: str) -> None:
        """Deletes the thread's session from the store."""
        self._journals.delete(str(thread_id))

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        """Hides the checkpoints of these runs from LangGraph. This reads every thread."""
        runs = set(map(str, run_ids))
        for thread_id in self._thread_ids() if runs else []:
            self._remove(thread_id, lambda thread, saved: str(self._load(thread, saved.metadata).get("run_id")) in runs)

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        """With `keep_latest`, hides the earlier checkpoints from LangGraph. With `delete`, deletes the threads."""
        if strategy not in ("keep_latest", "delete"):
            raise InvalidInputError(f"expected the strategy keep_latest or delete, not {strategy!r}")
        for thread_id in map(str, thread_ids):
            if strategy == "delete":
                self.delete_thread(thread_id)
            else:
                self._remove(thread_id, lambda thread, saved: saved is not thread.find(saved.namespace, None))

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """Copies every checkpoint and write to a thread that does not exist yet."""
        entry = Entry(self._journals.lines_of(str(source_thread_id)))
        if not entry.lines:
            return
        source = Thread()
        for line in entry.lines.splitlines(keepends=True):
            source.replay(line)
        path = reversed(builtins.list(source.ancestry(source.find("", None))))
        said = [number for saved in path for number in saved.said]
        say(entry, builtins.list(zip(said, map(self.serde.loads_typed, source.values.load(said)), strict=True)))

        def entry_for(target: Thread) -> Entry:
            if target.values.saved:
                raise ConflictError(f"there is a thread {target_thread_id!r} already: delete it, or copy to another")
            return entry

        with self._journals.lock(str(target_thread_id)) as journal:
            journal.read()
            journal.append(entry_for)

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        thread_id, namespace = _place_of(config)
        with self._journals.lock(thread_id) as journal:
            thread = journal.read()
            saved = thread.find(namespace, get_checkpoint_id(config))
            parent = None if saved is None else thread.parent_of(saved)
            return {channel: self._history(thread, parent, channel) for channel in channels}

    def get_next_version(self, current: int | str | None, channel: None) -> int | str:
        # A thread that was copied from one of LangGraph's own savers has text for its versions.
        if isinstance(current, str):
            return str(int(current.partition(".")[0]) + 1).zfill(_VERSION_DIGITS)
        return (current or 0) + 1

    async def aget_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await asyncio.to_thread(self.get_tuple, config)

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        checkpoints = self.list(config, filter=filter, before=before, limit=limit)
        while checkpoint := await asyncio.to_thread(lambda: next(checkpoints, None)):
            yield checkpoint

    async def aput(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        return await asyncio.to_thread(self.put, config, checkpoint, metadata, new_versions)

    async def aput_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        await asyncio.to_thread(self.put_writes, config, writes, task_id, task_path)

    async def adelete_thread(self, thread_id: str) -> None:
        await asyncio.to_thread(self.delete_thread, thread_id)

    async def adelete_for_runs(self, run_ids: Sequence[str]) -> None:
        await asyncio.to_thread(self.delete_for_runs, run_ids)

    async def aprune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        await asyncio.to_thread(self.prune, thread_ids, strategy=strategy)

    async def acopy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        await asyncio.to_thread(self.copy_thread, source_thread_id, target_thread_id)

    async def aget_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return await asyncio.to_thread(self.get_delta_channel_history, config=config, channels=channels)

    def _thread_ids(self) -> Sequence[str]:
        return [journal.name for journal in self._journals.list()]

    def _load(self, thread: Thread, number: int) -> Any:
        return self.serde.loads_typed(thread.values.load([number])[0])

    def _has_metadata(self, thread: Thread, saved: Saved, filter: Mapping[str, Any]) -> bool:
        metadata = self._load(thread, saved.metadata)
        return all(metadata.get(key) == value for key, value in filter.items())

    def _tuple(self, thread_id: str, thread: Thread, saved: Saved) -> CheckpointTuple:
        writes = thread.writes_of(saved)
        numbers = [saved.body, saved.metadata, *saved.channels.values(), *(write.value for write in writes)]
        values = map(self.serde.loads_typed, thread.values.load(numbers))
        checkpoint, metadata = next(values), next(values)
        checkpoint["channel_values"] = {channel: next(values) for channel in saved.channels}
        return CheckpointTuple(
            config=_config(thread_id, saved.namespace, saved.id),
            checkpoint=checkpoint,
            metadata=metadata,
            parent_config=_config(thread_id, saved.namespace, saved.parent) if saved.parent else None,
            pending_writes=[(write.task_id, write.channel, next(values)) for write in writes],
        )

    def _history(self, thread: Thread, start: Saved | None, channel: str) -> DeltaChannelHistory:
        """The writes to a channel since the last checkpoint, from `start` back, that has its whole value."""
        history: DeltaChannelHistory = {"writes": []}
        writes = []
        for saved in thread.ancestry(start):
            writes += [write for write in reversed(thread.writes_of(saved)) if write.channel == channel]
            if channel in saved.channels:
                history["seed"] = self._load(thread, saved.channels[channel])
                break
        writes.reverse()
        values = map(self.serde.loads_typed, thread.values.load([write.value for write in writes]))
        history["writes"] = [(write.task_id, channel, next(values)) for write in writes]
        return history

    def _remove(self, thread_id: str, is_unwanted: Callable[[Thread, Saved], bool]) -> None:
        def entry_for(thread: Thread) -> Entry | None:
            unwanted = [(saved.namespace, saved.id) for saved in thread.listed() if is_unwanted(thread, saved)]
            return Entry(to_line({"remove": unwanted})) if unwanted else None

        with self._journals.lock(thread_id) as journal:
            journal.read()
            journal.append(entry_for)


def _place_of(config: RunnableConfig) -> tuple[str, str]:
    """The thread and the namespace that a config names."""
    return str(config["configurable"]["thread_id"]), config["configurable"].get("checkpoint_ns") or ""


def _config(thread_id: str, namespace: str, checkpoint_id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": namespace, "checkpoint_id": checkpoint_id}}
