"""What the store answers with. Times are in UTC."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

from .messages import Message, Role

_Fields = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Session:
    """What the catalog knows of one session."""

    id: str
    title: str
    source: str
    """The program that it comes from, such as `codex`, `langgraph` or `raw`."""
    workspace: Path | None
    """The folder that it was started in. A web chat has none."""
    created_at: datetime
    last_activity_at: datetime
    turns: int
    pinned: bool
    parent: str | None
    """If it is a delegated run, the session that delegated it."""

    @classmethod
    def _of(cls, fields: _Fields) -> Self:
        return cls(
            id=fields["id"],
            title=fields["title"],
            source=fields["source"] or "raw",
            workspace=Path(fields["workspace"]) if fields["workspace"] else None,
            created_at=datetime.fromisoformat(fields["created_at"]),
            last_activity_at=datetime.fromisoformat(fields["last_activity_at"]),
            turns=fields["turns"],
            pinned=fields["pinned"],
            parent=fields.get("parent"),
        )


@dataclass(frozen=True, slots=True)
class Item:
    """A message as it is saved in a session."""

    anchor: str
    """Its name in `raw` commands."""
    node: str
    created_at: datetime
    message: Message
    model: str | None
    branch: str | None
    """The Git branch that was checked out."""
    damaged: bool
    """Its row cannot be read, so `message` is only a note about the damage."""
    interrupted: bool
    """It is the last item of a turn whose process died."""

    @classmethod
    def _of(cls, fields: _Fields) -> Self:
        created_at = datetime.fromisoformat(fields["created_at"])
        return cls(**{**fields, "created_at": created_at, "message": Message._of(fields["message"])})


@dataclass(frozen=True, slots=True)
class Node:
    """A turn or a compaction."""

    id: str
    parent: str | None
    kind: Literal["turn", "compaction"]
    preview: str
    outcome: Literal["completed", "max_steps", "cancelled", "error"] | None
    """It is `None` while the turn runs, and stays so if its process died."""
    items: int
    created_at: datetime
    active: bool
    """It is on the path to the active leaf."""

    @classmethod
    def _of(cls, fields: _Fields) -> Self:
        return cls(**{**fields, "created_at": datetime.fromisoformat(fields["created_at"])})


@dataclass(frozen=True, slots=True)
class Tree:
    """Every node of a session, oldest first."""

    nodes: tuple[Node, ...]
    active_leaf: str
    branch_count: int

    @classmethod
    def _of(cls, fields: _Fields) -> Self:
        return cls(tuple(map(Node._of, fields["nodes"])), fields["active_leaf"], fields["branch_count"])


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Up to 320 characters of an item, around a match."""

    anchor: str
    node: str
    role: Role
    text: str


@dataclass(frozen=True, slots=True)
class Match:
    """A session that a search has found."""

    id: str
    title: str
    last_activity_at: datetime
    has_all_words: bool
    """One item, or the title, has every word of the query."""
    excerpts: tuple[Excerpt, ...]

    @classmethod
    def _of(cls, fields: _Fields) -> Self:
        return cls(
            id=fields["session"],
            title=fields["title"],
            last_activity_at=datetime.fromisoformat(fields["last_activity_at"]),
            has_all_words=fields["match"] == "all",
            excerpts=tuple(Excerpt(it["anchor"], it["node"], it["role"], it["text"]) for it in fields["excerpts"]),
        )


@dataclass(frozen=True, slots=True)
class UsageTotal:
    """The sum of some model requests. `None` is unknown."""

    requests: int
    input_tokens: int | None
    output_tokens: int | None
    cached_tokens: int | None
    cost_usd: float | None
    """What they cost at list prices."""
    is_complete: bool
    """If this is false, some counts or prices are unknown, and the cost is the least that it can be."""

    @classmethod
    def _of(cls, fields: _Fields) -> Self:
        gaps = ("unknown_requests", "unpriced_models", "underpriced_requests")
        return cls(
            requests=fields["requests"],
            input_tokens=fields["input_tokens"],
            output_tokens=fields["output_tokens"],
            cached_tokens=fields["cached_tokens"],
            cost_usd=fields["cost_usd"],
            is_complete=not any(fields[gap] for gap in gaps),
        )


@dataclass(frozen=True, slots=True)
class ImportReport:
    """What became of the sessions that an import found."""

    imported: int
    updated: int
    unchanged: int
    skipped_records: int
    failed: Mapping[Path, str]
    """The files that could not be imported, each with the reason."""

    @classmethod
    def _of(cls, fields: _Fields) -> Self:
        failed = {Path(failure["path"]): failure["error"] for failure in fields["failed"]}
        return cls(fields["imported"], fields["updated"], fields["unchanged"], fields["skipped_records"], failed)
