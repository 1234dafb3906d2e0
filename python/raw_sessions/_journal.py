"""What the adapters share. Each keeps a conversation as a journal of JSON Lines, and replays that into its state."""

import json
import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from . import _native
from .messages import Message, Usage
from .store import Store, StrPath, folder_of

_KEPT_JOURNALS = 64
"""How many conversations an adapter keeps in memory. Any other is read again when it is next used."""

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

# A server may make an adapter for each request, and they should not each open the database.
_stores: weakref.WeakValueDictionary[object, Store] = weakref.WeakValueDictionary()


def to_line(record: object) -> bytes:
    """One line of JSON. A lone surrogate is written as JSON's escape for it, so it comes back as it was."""
    return _encode(record).encode("utf-8", "backslashreplace") + b"\n"


@dataclass(slots=True)
class Entry:
    """What one append saves: the adapter's own lines, and what they mean as an ordinary session."""

    lines: bytes
    messages: list[tuple[str, Message, str | None]] = field(default_factory=list)
    """Each message, with the id of its record and the model that wrote it."""
    requests: list[tuple[str, str, Usage]] = field(default_factory=list)
    """Each model request, with an id of its own and its model."""
    follows: str | None = None
    """The id of the record that the messages follow. By default they follow the active leaf."""
    restarts: bool = False
    """The messages start the conversation again."""
    note: str | None = None
    on_saved: Callable[[], None] = lambda: None

    def follow(self, record: int | None) -> None:
        """Puts the messages after those of the record with this number, or with none, at the start."""
        self.follows = None if record is None else str(record)
        self.restarts = record is None


@dataclass(frozen=True, slots=True)
class Summary:
    """A journal as it is listed."""

    name: str
    updated_at: datetime
    note: str | None


class State(Protocol):
    def replay(self, line: bytes) -> None:
        """Takes the next line of the journal, with its line end."""


S = TypeVar("S", bound=State)


class Journal(Generic[S]):
    """One conversation and its `state`. Use it only within `Journals.lock`."""

    def __init__(self, native: _native.Journal, new_state: Callable[[], S]) -> None:
        self.native = native
        self.state = new_state()
        self._new_state = new_state

    def read(self) -> S:
        """The state, with all that other writers have added."""
        starts_over, lines = self.native.read()
        if starts_over:
            self.state = self._new_state()
        self._replay(lines)
        return self.state

    def append(self, make_entry: Callable[[S], Entry | None]) -> None:
        """Saves the entry that `make_entry` makes from the state. It is called again if another writer got in first."""
        while (entry := make_entry(self.state)) is not None:
            if self.native.append(entry):
                self._replay(entry.lines)
                entry.on_saved()
                return
            self.read()

    def _replay(self, lines: bytes) -> None:
        for line in lines.splitlines(keepends=True):
            self.state.replay(line)


@dataclass(slots=True)
class _Slot(Generic[S]):
    lock: threading.Lock = field(default_factory=threading.Lock)
    journal: Journal[S] | None = None


class Journals(Generic[S]):
    """The journals of one adapter. The store is opened at the first use, so an adapter can be made before a fork."""

    def __init__(
        self, source: str, new_state: Callable[[], S], folder: StrPath | None, workspace: StrPath | None
    ) -> None:
        """New sessions are listed under `workspace`, or with none, under no folder."""
        self._source = source
        self._new_state = new_state
        self._folder = folder_of(folder)
        self._workspace = "" if workspace is None else Path(workspace).expanduser().absolute()
        self._store: Store | None = None
        self._slots: OrderedDict[str, _Slot[S]] = OrderedDict()
        self._lock = threading.Lock()

    @contextmanager
    def lock(self, name: str, *, id: str | None = None, parent: str | None = None) -> Iterator[Journal[S]]:
        """A journal, which no other thread uses meanwhile. The keywords are for a session that is yet to be made."""
        store = self._open()
        with self._lock:
            slot = self._slots.pop(name, None) or _Slot()
            self._slots[name] = slot
            if len(self._slots) > _KEPT_JOURNALS:
                self._slots.popitem(last=False)
        with slot.lock:
            journal = slot.journal
            if journal is None:
                native = _native.Journal(store._native, self._source, name, self._workspace, id, parent)
                journal = Journal(native, self._new_state)
            # An exception, even from Ctrl-C, may come between a commit and its replay. The journal is then read afresh.
            slot.journal = None
            yield journal
            slot.journal = journal

    def list(self, prefix: str = "") -> list[Summary]:
        """The journals whose names start with `prefix`."""
        journals = json.loads(self._open()._native.journals(self._source, prefix))
        return [Summary(it["name"], datetime.fromisoformat(it["updated_at"]), it["note"]) for it in journals]

    def lines_of(self, name: str) -> bytes:
        """All the lines of a journal."""
        return _native.Journal(self._open()._native, self._source, name, self._workspace, None, None).read()[1]

    def delete(self, name: str) -> None:
        """Deletes the journal's session, if it has one."""
        with self.lock(name) as journal:
            journal.native.delete()
            journal.read()

    def close(self) -> None:
        """Lets go of the store. A later use opens it again."""
        self._slots = OrderedDict()
        self._store = None

    def _open(self) -> Store:
        # This comes before any lock, which in a forked child may be held by a thread that no longer exists.
        _native.check_process()
        store = self._store
        if store is None:
            store = _stores.get(_database_in(self._folder)) or Store(self._folder)
            self._store = _stores[_database_in(store.folder)] = store
        return store


def _database_in(folder: Path) -> tuple[int, int] | None:
    """Identifies a store by its file, as its folder may have been removed and made again."""
    try:
        status = (folder / "sessions.sqlite").stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
