"""What is said in a conversation, in a form that belongs to no provider."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

Role = Literal[
    "user", "assistant", "assistant_aborted", "tool_call", "tool_result", "tool_error", "compaction", "notice"
]


@dataclass(frozen=True, slots=True)
class Call:
    """Ties a tool call to its result. `by_user` means that a person ran it, and not the model."""

    id: str
    tool: str
    by_user: bool = False


@dataclass(frozen=True, slots=True)
class Reasoning:
    """What a model thought, with whatever its provider needs to take that back."""

    text: str
    signature: str | None = None
    encrypted: str | None = None


@dataclass(frozen=True, slots=True)
class Image:
    """A picture, as a type such as `image/png` and its file's bytes."""

    media_type: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Message:
    """One step of a conversation. A model's response with text and two calls is three messages."""

    role: Role
    text: str
    """What was said, a call's arguments, or a tool's output."""
    call: Call | None = None
    reasoning: Sequence[Reasoning] = ()
    images: Sequence[Image] = ()
    note: str | None = None
    """A fact about the text that is no part of it, such as `exit status 1`."""

    @classmethod
    def user(cls, text: str, images: Sequence[Image] = ()) -> Self:
        """A prompt."""
        return cls("user", text, images=tuple(images))

    @classmethod
    def assistant(cls, text: str, reasoning: Sequence[Reasoning] = ()) -> Self:
        """A model's answer."""
        return cls("assistant", text, reasoning=tuple(reasoning))

    @classmethod
    def tool_call(cls, call: Call, arguments: str | Mapping[str, object]) -> Self:
        """A request to run a tool. Arguments that are not text already are saved as JSON."""
        text = arguments if isinstance(arguments, str) else json.dumps(dict(arguments), ensure_ascii=False)
        return cls("tool_call", text, call)

    @classmethod
    def tool_result(cls, call: Call, output: str, *, failed: bool = False) -> Self:
        """What a tool returned."""
        return cls("tool_error" if failed else "tool_result", output, call)

    @classmethod
    def _of(cls, fields: Mapping[str, Any]) -> Self:
        return cls(
            role=fields["role"],
            text=fields["text"],
            call=Call(*fields["call"]) if fields["call"] else None,
            reasoning=tuple(Reasoning(*block) for block in fields["reasoning"]),
            images=tuple(Image(*image) for image in fields["images"]),
            note=fields["note"],
        )


@dataclass(frozen=True, slots=True)
class Usage:
    """The tokens of one model request. `None` is unknown, which is not zero."""

    input_tokens: int | None = None
    """Everything sent, cached or not."""
    output_tokens: int | None = None
    """Everything received, reasoning included."""
    cached_tokens: int | None = None
    """The part of the input that was read from the provider's cache."""
    cache_write_tokens: int | None = None
    """The part of the input that was written to that cache."""
    cache_write_1h_tokens: int | None = None
    """The part of those writes that is kept for an hour, which costs more."""
