"""Writing a session, a durable message at a time."""

from collections.abc import Sequence
from types import TracebackType
from typing import Literal, Self

from . import _native
from .errors import ClosedError, ConflictError
from .messages import Message, Usage

Outcome = Literal["completed", "max_steps", "cancelled", "error"]


class SessionWriter:
    """The sole right to add to one session, across processes, until it is closed. `Store.open` gives one."""

    def __init__(self, writer: _native.Writer) -> None:
        self._native = writer
        self._is_in_turn = False
        self.id: str = writer.id

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<SessionWriter {self.id}>"

    def close(self) -> None:
        """Lets other writers have the session. A turn that is not finished reads as interrupted."""
        self._native.close()

    def turn(self, prompt: str | Message) -> "Turn":
        """Starts a turn under the active leaf. The prompt is durable on return."""
        self._check_between_turns()
        self._native.begin_turn(Message.user(prompt) if isinstance(prompt, str) else prompt)
        self._is_in_turn = True
        return Turn(self)

    def context(self) -> list[Message]:
        """What a model is sent to go on from here."""
        return [Message._of(message) for message in self._native.context()]

    def compact(self, summary: str, keep: Sequence[Message] = ()) -> str:
        """Makes the context from here on start with `summary` and then `keep`. Returns the new node.

        The history keeps every message. This may also be called within a turn.
        """
        return self._native.compact(summary, [Message("compaction", summary), *keep], self._is_in_turn)

    def checkout(self, node: str) -> None:
        """Makes the next turn branch off after `node`. Nothing is removed."""
        self._check_between_turns()
        self._native.checkout(node)

    def rename(self, title: str) -> None:
        """Gives the session a title, in place of the start of its first prompt."""
        self._native.set_title(title)

    def _check_between_turns(self) -> None:
        if self._is_in_turn:
            raise ConflictError("a turn of this session is under way: leave its `with` block, or call its finish()")


class Turn:
    """One prompt and what follows it. Leaving its `with` block records how it ended."""

    def __init__(self, session: SessionWriter) -> None:
        self._session = session
        self._is_finished = False

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if self._is_finished:
            return
        try:
            if error is None:
                self.finish()
            else:
                # Ctrl-C and a cancelled task raise exceptions that are no `Exception`.
                self.finish("error" if isinstance(error, Exception) else "cancelled")
        finally:
            self._leave()

    def append(self, *messages: str | Message, model: str | None = None, usage: Usage | None = None) -> None:
        """Adds messages in one durable commit, with the `usage` of the request behind them. A `str` is an answer."""
        self._check_unfinished()
        said = [Message.assistant(message) if isinstance(message, str) else message for message in messages]
        self._session._native.append(said, model, usage)

    def finish(self, outcome: Outcome = "completed") -> None:
        """Records how the turn ended."""
        self._check_unfinished()
        self._session._native.finish_turn(outcome)
        self._leave()

    def _leave(self) -> None:
        self._is_finished = True
        self._session._is_in_turn = False

    def _check_unfinished(self) -> None:
        if self._is_finished:
            raise ClosedError("the turn is finished: start another with session.turn(prompt)")
