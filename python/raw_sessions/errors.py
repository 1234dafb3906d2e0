"""What the store raises."""


class Error(Exception):
    """Any failure of the store."""


class InvalidInputError(Error, ValueError):
    """The request is malformed, ambiguous or over a limit."""


class ClosedError(Error, ValueError):
    """A store, a session or a turn was used after it had ended."""


class NotFoundError(Error, LookupError):
    """There is no such session or node."""


class BusyError(Error):
    """Another writer is in the way. Trying later may succeed."""


class ConflictError(Error):
    """The request is sound, but the state of the session rules it out."""


class DamagedError(Error):
    """Something stored is lost or spoilt."""


class NewerStoreError(Error):
    """A newer release has upgraded the store."""


class StorageFullError(Error, OSError):
    """The disk has no room."""


class PermissionDeniedError(Error, PermissionError):
    """A file or folder may not be read or written."""


class ForkError(Error, RuntimeError):
    """This process was forked from one that had a store open."""
