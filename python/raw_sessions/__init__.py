"""A durable, searchable store for conversations with agents, shared with the `raw` command.

The adapters are in `raw_sessions.claude`, `raw_sessions.langgraph` and `raw_sessions.openai_agents`. Each imports its
framework, so none is imported here.
"""

from .errors import (
    BusyError,
    ClosedError,
    ConflictError,
    DamagedError,
    Error,
    ForkError,
    InvalidInputError,
    NewerStoreError,
    NotFoundError,
    PermissionDeniedError,
    StorageFullError,
)
from .messages import Call, Image, Message, Reasoning, Role, Usage
from .results import Excerpt, ImportReport, Item, Match, Node, Session, Tree, UsageTotal
from .store import Filter, Store
from .writer import SessionWriter, Turn

__all__ = [
    "BusyError",
    "Call",
    "ClosedError",
    "ConflictError",
    "DamagedError",
    "Error",
    "Excerpt",
    "Filter",
    "ForkError",
    "Image",
    "ImportReport",
    "InvalidInputError",
    "Item",
    "Match",
    "Message",
    "NewerStoreError",
    "Node",
    "NotFoundError",
    "PermissionDeniedError",
    "Reasoning",
    "Role",
    "Session",
    "SessionWriter",
    "StorageFullError",
    "Store",
    "Tree",
    "Turn",
    "Usage",
    "UsageTotal",
]
