"""A session store for the Claude Agent SDK."""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Self
from urllib.parse import quote, unquote

import anyio.to_thread
from claude_agent_sdk import (
    SessionKey,
    SessionListSubkeysKey,
    SessionStore,
    SessionStoreEntry,
    SessionStoreListEntry,
    SessionSummaryEntry,
    fold_session_summary,
)

from . import _native
from ._journal import Entry, Journal, Journals, Summary, to_line
from .store import StrPath

__all__ = ["RawSessionStore"]

_SOURCE = "claude-agent-sdk"
_RUN_FILE = "agent-"
"""What the last part of a sub-agent's subpath starts with."""


class RawSessionStore(SessionStore):
    """Keeps the SDK's transcripts in the store in `folder`, or in the one that the `raw` command uses.

    A sub-agent's transcript becomes a delegated run of its session.
    """

    def __init__(self, folder: StrPath | None = None) -> None:
        self._journals = Journals(_SOURCE, _Transcript, folder, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Lets go of the store, as is needed before a fork. A later call opens it again."""
        self._journals.close()

    async def append(self, key: SessionKey, entries: list[SessionStoreEntry]) -> None:
        """Adds entries in one durable commit."""
        if entries:
            await anyio.to_thread.run_sync(self._append, key, entries)

    async def load(self, key: SessionKey) -> list[SessionStoreEntry] | None:
        """The entries as they were appended. One that has the `uuid` of an earlier one takes its place."""
        return await anyio.to_thread.run_sync(self._load, key)

    async def list_sessions(self, project_key: str) -> list[SessionStoreListEntry]:
        """The sessions of a project."""
        sessions = await anyio.to_thread.run_sync(self._sessions, project_key)
        return [{"session_id": session_id, "mtime": _mtime(journal)} for session_id, journal in sessions.items()]

    async def list_session_summaries(self, project_key: str) -> list[SessionSummaryEntry]:
        """The SDK's summary of each session of a project."""
        return await anyio.to_thread.run_sync(self._summaries, project_key)

    async def list_subkeys(self, key: SessionListSubkeysKey) -> list[str]:
        """The subpaths of a session's sub-agents."""
        prefix = _name(key["project_key"], key["session_id"], "")
        journals = await anyio.to_thread.run_sync(self._journals.list, prefix)
        return [journal.name.removeprefix(prefix) for journal in journals]

    async def delete(self, key: SessionKey) -> None:
        """Deletes a session from the store with its sub-agents, or with a `subpath`, that one alone."""
        await anyio.to_thread.run_sync(self._delete, key)

    def _lock(self, key: SessionKey) -> AbstractContextManager[Journal["_Transcript"]]:
        """The journal of `key`. Its session has the id that an import of Claude Code's own file would give it."""
        main = _name(key["project_key"], key["session_id"])
        session = _native.session_id(_SOURCE, key["session_id"])
        subpath = key.get("subpath")
        if not subpath:
            return self._journals.lock(main, id=session)
        with self._journals.lock(main, id=session) as journal:
            parent = journal.native.session()
        run = _native.ClaudeTranscript.id_of_run(parent, subpath.rpartition("/")[2].removeprefix(_RUN_FILE))
        return self._journals.lock(f"{main}/{subpath}", id=run, parent=parent)

    def _append(self, key: SessionKey, entries: Sequence[SessionStoreEntry]) -> None:
        lines = b"".join(map(to_line, entries))

        def entry_for(saved: _Transcript) -> Entry:
            summary = _fold(saved.summary(), entries)
            return Entry(lines, note=json.dumps(summary))

        with self._lock(key) as journal:
            if not journal.read().lines:
                # The messages go first this once, or the new session would start with a notice in their place.
                _native.ClaudeTranscript().extend(lines, journal.native)
            journal.append(entry_for)
            journal.state.import_new_lines(journal.native)

    def _load(self, key: SessionKey) -> list[SessionStoreEntry] | None:
        with self._lock(key) as journal:
            lines = list(journal.read().lines)
        entries: dict[int | str, SessionStoreEntry] = {}
        for number, entry in enumerate(map(json.loads, lines)):
            uuid = entry.get("uuid")
            entries[uuid if uuid and isinstance(uuid, str) else number] = entry
        return list(entries.values()) or None

    def _sessions(self, project_key: str) -> dict[str, Summary]:
        prefix = _name(project_key, "")
        journals = {journal.name.removeprefix(prefix): journal for journal in self._journals.list(prefix)}
        return {unquote(name): journal for name, journal in journals.items() if "/" not in name}

    def _summaries(self, project_key: str) -> list[SessionSummaryEntry]:
        summaries: list[SessionSummaryEntry] = []
        for session_id, listed in self._sessions(project_key).items():
            if listed.note is None:
                with self._lock({"project_key": project_key, "session_id": session_id}) as journal:
                    data = journal.read().summary()
            else:
                data = json.loads(listed.note)
            summaries.append({"session_id": session_id, "mtime": _mtime(listed), "data": dict(data)})
        return summaries

    def _delete(self, key: SessionKey) -> None:
        keys = [key]
        if not key.get("subpath"):
            # A sub-agent that was saved before its session is no run of it, and so would be left behind.
            prefix = _name(key["project_key"], key["session_id"], "")
            keys += [{**key, "subpath": run.name.removeprefix(prefix)} for run in self._journals.list(prefix)]
        for each in keys:
            with self._lock(each) as journal:
                journal.native.delete()
                journal.read()


class _Transcript:
    """The lines of one transcript. Its summary and its session's messages are each brought up to date on demand."""

    def __init__(self) -> None:
        self.lines: list[bytes] = []
        self._summary: dict[str, Any] = {}
        self._summarised = 0
        self._importer = _native.ClaudeTranscript()
        self._imported = 0

    def replay(self, line: bytes) -> None:
        self.lines.append(line)

    def summary(self) -> dict[str, Any]:
        self._summary = _fold(self._summary, [json.loads(line) for line in self.lines[self._summarised :]])
        self._summarised = len(self.lines)
        return self._summary

    def import_new_lines(self, journal: _native.Journal) -> None:
        self._importer.extend(b"".join(self.lines[self._imported :]), journal)
        self._imported = len(self.lines)


def _name(project_key: str, session_id: str, *subpath: str) -> str:
    """A journal's name. The first two parts are quoted, so that only a subpath adds slashes."""
    return "/".join([quote(project_key, safe=""), quote(session_id, safe=""), *subpath])


def _fold(data: dict[str, Any], entries: Sequence[SessionStoreEntry]) -> dict[str, Any]:
    before: SessionSummaryEntry = {"session_id": "", "mtime": 0, "data": data}
    return fold_session_summary(before, {"project_key": "", "session_id": ""}, list(entries))["data"]


def _mtime(journal: Summary) -> int:
    return round(journal.updated_at.timestamp() * 1000)
