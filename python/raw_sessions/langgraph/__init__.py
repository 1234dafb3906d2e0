"""A checkpointer for LangGraph."""

from .saver import RawSaver

__all__ = ["RawSaver"]
