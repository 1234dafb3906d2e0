"""The store, and all that reads it."""

import json
import os
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, Unpack

from . import _native
from .errors import InvalidInputError
from .messages import Message
from .results import ImportReport, Item, Match, Session, Tree, UsageTotal
from .writer import SessionWriter

StrPath = str | os.PathLike[str]
SessionRef = str | Session | Match | SessionWriter
"""A session, its id, or the name that its program has for it."""
Scope = Literal["repo", "worktree", "directory"]
ExportFormat = Literal["html", "markdown", "json", "json-tree", "atif", "openai-jsonl"]

_PAGE = 100
"""How many sessions or items an iterator fetches at a time."""


class Filter(TypedDict, total=False):
    """The keywords that narrow `Store.sessions`, `Store.search` and `Store.usage`. A time with no zone is local."""

    since: datetime
    until: datetime
    source: str
    model: str
    branch: str
    tool: str
    file: StrPath


class Store:
    """A store of sessions. Any number of threads may share it, and any number of processes may open it.

    With no `folder` it is the store that the `raw` command uses. A write that must wait for another process gives up
    after `timeout` seconds, by default 60. With `mask_secrets`, all text that is read has its secrets masked.
    """

    def __init__(
        self, folder: StrPath | None = None, *, timeout: float | None = None, mask_secrets: bool = False
    ) -> None:
        self._native = _native.Store(folder_of(folder), timeout, mask_secrets)
        self.folder: Path = self._native.folder()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Store({str(self.folder)!r})"

    def close(self) -> None:
        """Closes the database, once any session that is still open for writing has been closed too."""
        self._native.close()

    def open(self, name: str | None = None, *, source: str = "python", workspace: StrPath = ".") -> SessionWriter:
        """Opens the session that `source` calls `name` for writing, or starts it. With no name it is always new.

        A new session is saved with its first message. If another writer has the session, this raises `BusyError`.
        """
        return SessionWriter(_native.Writer.open(self._native, source, name, workspace))

    def resume(self, session: SessionRef, *, source: str = "python") -> SessionWriter:
        """Opens any saved session for writing. What is added counts for the program `source`."""
        return SessionWriter(_native.Writer.resume(self._native, source, _name_of(session)))

    def session(self, session: SessionRef) -> Session:
        """The catalog's entry for one session."""
        return Session._of(json.loads(self._native.session(_name_of(session))))

    def sessions(
        self, *, workspace: StrPath | None = None, scope: Scope = "repo", **only: Unpack[Filter]
    ) -> Iterator[Session]:
        """All sessions, or those in the `scope` around `workspace`, latest first."""
        conditions = _conditions(only)
        cursor = None
        while True:
            page = json.loads(self._native.list(workspace, scope, conditions, cursor, _PAGE))
            yield from map(Session._of, page["sessions"])
            cursor = page["next_cursor"]
            if cursor is None:
                return

    def runs(self, session: SessionRef) -> list[Session]:
        """The runs that a session delegated, oldest first."""
        return [Session._of(run) for run in json.loads(self._native.children(_name_of(session)))]

    def items(self, session: SessionRef, node: str | None = None) -> Iterator[Item]:
        """The whole history from the start to `node`, or to the active leaf."""
        return _drain(self._native.items(_name_of(session), node))

    def context(self, session: SessionRef, node: str | None = None) -> list[Message]:
        """What a model is sent to go on from `node`, or from the active leaf. It starts at the last compaction."""
        return [Message._of(message) for message in self._native.context(_name_of(session), node)]

    def tree(self, session: SessionRef) -> Tree:
        """Every turn and compaction of a session, on all its branches."""
        return Tree._of(json.loads(self._native.tree(_name_of(session))))

    def search(
        self,
        words: str,
        *,
        limit: int = 5,
        workspace: StrPath | None = None,
        scope: Scope = "repo",
        **only: Unpack[Filter],
    ) -> list[Match]:
        """The sessions that best match some words or a question: anywhere, or in the `scope` around `workspace`."""
        place, reach = (".", "all") if workspace is None else (workspace, scope)
        matches = self._native.search(words, place, reach, _conditions(only), max(limit, 0))
        return [Match._of(match) for match in json.loads(matches)]

    def usage(
        self,
        by: Literal["day", "week", "month", "model", "workspace", "repository", "session", "source"] = "day",
        **only: Unpack[Filter],
    ) -> dict[str, UsageTotal]:
        """The tokens and cost of model requests, for each day, model or other group."""
        totals = json.loads(self._native.usage(by, _conditions(only)))
        return {group: UsageTotal._of(total) for group, total in totals.items()}

    def session_usage(self, session: SessionRef) -> UsageTotal:
        """The tokens and cost of one session, with its delegated runs."""
        return UsageTotal._of(json.loads(self._native.session_usage(_name_of(session))))

    def sql(self, query: str, params: Sequence[str | float | None] = ()) -> list[dict[str, Any]]:
        """Runs a `SELECT` over the views of `raw sessions sql`, with `params` for its `?` placeholders."""
        columns, rows = json.loads(self._native.sql(query, json.dumps(params)))
        if rows and len(set(columns)) < len(columns):
            raise InvalidInputError(f"two of the columns {', '.join(columns)} have one name: rename one with AS")
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def import_history(self, *paths: StrPath, source: str | None = None) -> ImportReport:
        """Imports these files and folders, or with none, the usual places of every agent that raw knows.

        `source` names the program that wrote sessions in an open format, such as ATIF.
        """
        return ImportReport._of(json.loads(self._native.import_history(paths, source)))

    def refresh(self) -> ImportReport:
        """Imports what other agents have added to the places that were imported before, as `raw` commands do."""
        return ImportReport._of(json.loads(self._native.refresh()))

    def export(self, session: SessionRef, format: ExportFormat = "markdown", *, mask_secrets: bool = True) -> str:
        """A session as one document. `json` and `json-tree` can be imported again, exactly so if nothing is masked."""
        return self._native.export(_name_of(session), format, mask_secrets).decode()

    def fork(self, session: SessionRef, node: str | None = None) -> Session:
        """Copies the history up to `node`, or up to the active leaf, into a new session."""
        return Session._of(json.loads(self._native.fork(_name_of(session), node)))

    def rename(self, session: SessionRef, title: str) -> None:
        """Gives a session a title."""
        self._native.rename(_name_of(session), title)

    def pin(self, session: SessionRef, pinned: bool = True) -> None:
        """Keeps a session from expiring, if the store has a retention period, or lets it expire again."""
        self._native.set_pinned(_name_of(session), pinned)

    def delete(self, session: SessionRef) -> None:
        """Removes a session for good, with its branches and runs. Its usage stays in the ledger."""
        self._native.delete(_name_of(session))


def folder_of(given: StrPath | None) -> Path:
    """The folder of the store that a caller means."""
    return _native.default_folder() if given is None else Path(given).expanduser().absolute()


def _name_of(session: SessionRef) -> str:
    return session if isinstance(session, str) else session.id


def _drain(items: _native.Items) -> Iterator[Item]:
    try:
        while page := items.take(_PAGE):
            yield from map(Item._of, page)
    finally:
        items.close()


def _conditions(only: Filter) -> dict[str, object]:
    conditions: dict[str, object] = dict.fromkeys(Filter.__annotations__)
    for name, value in only.items():
        if name not in conditions:
            raise TypeError(f"unexpected keyword argument {name!r}; the filters are {', '.join(conditions)}")
        conditions[name] = value.astimezone().isoformat() if isinstance(value, datetime) else value
    return conditions
