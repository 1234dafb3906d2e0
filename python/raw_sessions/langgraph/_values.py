"""The values of a thread's checkpoints, each saved once.

LangGraph serialises with MessagePack, and hands over the whole state at every step. Here that is turned into JSON, so
that a secret in it can be found and redacted, and cut into numbered values, so that a step saves only what is new:

    {"value": JSON}                      an object, a long text, or an element of a long list
    {"list": [BASE, KEPT, [N, ...]]}     the first KEPT elements of the list BASE, and then the values N

Within JSON, `{"$ref": N}` stands for a numbered value. `$ext`, `$map`, `$bytes`, `$bytearray` and `$float` spell what
JSON lacks.
"""

import hashlib
import json
import math
from typing import Any, NamedTuple

import ormsgpack

from .._journal import to_line
from ..errors import InvalidInputError

Typed = tuple[str, bytes]
"""What LangGraph's serialiser makes of an object: the name of an encoding, and the bytes."""

_OPTIONS = ormsgpack.OPT_NON_STR_KEYS
_VALUE_START = b'{"value":'
_LIST_START = b'{"list":'
# A reference takes about as much room as a shorter text or list does.
_SHARED_TEXT_CHARS = 200
_SHARED_LIST_LENGTH = 8


class _Object(NamedTuple):
    """One of MessagePack's extension values, whose `data` LangGraph also writes in MessagePack."""

    code: int
    data: bytes


class _List(NamedTuple):
    base: int | None
    kept: int
    added: list[int]


class Values:
    """The numbered values of one thread."""

    def __init__(self) -> None:
        self.saved: list[bytes | _List] = []
        self.number_of_line: dict[bytes, int] = {}
        self.number_of_object: dict[bytes, int] = {}
        """By the digest of an object's MessagePack, so that one which is saved already is not turned into JSON."""
        self.latest_list: dict[int, int] = {}
        """The last list that starts with each value, which the next such list probably continues."""
        self._first_element: dict[int, int] = {}
        self._expanded: dict[int, list[int]] = {}
        self._decoded: dict[int, Any] = {}

    def replay(self, line: bytes) -> bool:
        """Takes a line of the journal, and returns whether it is a value's."""
        number = len(self.saved)
        if line.startswith(_VALUE_START):
            self.saved.append(line)
        elif line.startswith(_LIST_START):
            link = _List(*json.loads(line)["list"])
            self.saved.append(link)
            if link.base is not None and link.kept > 0:
                first = self._first_element[link.base]
            else:
                first = link.added[0] if link.added else -1
            self._first_element[number] = first
            self.latest_list[first] = number
        else:
            return False
        self.number_of_line[line] = number
        return True

    def elements(self, number: int) -> list[int] | None:
        """The numbers of a list's elements, or `None` if the value is no numbered list. Do not change the result."""
        chain = []
        base: int | None = number
        while base is not None and base not in self._expanded:
            link = self.saved[base]
            if not isinstance(link, _List):
                return None
            chain.append(link)
            base = link.base
        if not chain:
            return self._expanded[number]
        elements = [] if base is None else self._expanded[base].copy()
        for link in reversed(chain):
            elements[link.kept :] = link.added
        # Only the end of each chain is remembered, as all its lists together would grow with the square of its length.
        if base is not None:
            del self._expanded[base]
        self._expanded[number] = elements
        return elements

    def load(self, numbers: list[int]) -> list[Typed]:
        """These values, as the serialiser made them."""
        decoder = _Decoder(self, self._decoded)
        loaded = [_as_typed(decoder.value(number)) for number in numbers]
        # The next checkpoint that is read will have most of the same values.
        if len(decoder.used) * 2 > len(self._decoded):
            self._decoded = decoder.used
        return loaded


class NewValues:
    """The values that one entry adds. They count as saved only once its `lines` have been replayed."""

    def __init__(self, values: Values) -> None:
        self.lines: list[bytes] = []
        self._values = values
        self._number_of_line: dict[bytes, int] = {}
        self._number_of_object: dict[bytes, int] = {}

    def add(self, typed: Typed) -> int:
        """The number of a value, which is new unless the thread has it already."""
        return self._add_unpacked(_unpack_typed(typed))

    def add_each(self, typed: Typed) -> list[int]:
        """The numbers of the elements of a list."""
        return [self._add_unpacked(element) for element in _unpack_typed(typed)]

    def add_list(self, elements: list[int]) -> int:
        """The number of the list that has these values."""
        base = self._values.latest_list.get(elements[0]) if elements else None
        earlier = [] if base is None else self._values.elements(base) or []
        kept = common_length(earlier, elements)
        if base is not None and kept == len(earlier) == len(elements):
            return base
        return self._add_line(to_line({"list": [base, kept, elements[kept:]]}))

    def note_saved(self) -> None:
        """Call this once the entry is saved."""
        self._values.number_of_object.update(self._number_of_object)

    def _add_unpacked(self, value: Any) -> int:
        if isinstance(value, _Object):
            digest = _digest(*value)
            number = self._values.number_of_object.get(digest, self._number_of_object.get(digest))
            if number is None:
                number = self._add_json({"$ext": [value.code, self._to_json(_unpack(value.data))]})
                self._number_of_object[digest] = number
            return number
        if isinstance(value, list) and _is_shared(value):
            return self.add_list([self._add_unpacked(element) for element in value])
        return self._add_json(value if isinstance(value, str) else self._to_json(value))

    def _to_json(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            return value if len(value) < _SHARED_TEXT_CHARS else {"$ref": self._add_json(value)}
        if kind is dict:
            if all(type(key) is str and not key.startswith("$") for key in value):
                return {key: self._to_json(field) for key, field in value.items()}
            return {"$map": [[self._to_json(key), self._to_json(field)] for key, field in value.items()]}
        if kind is _Object or kind is list and _is_shared(value):
            return {"$ref": self._add_unpacked(value)}
        if kind is list or kind is tuple:
            return [self._to_json(element) for element in value]
        if kind is bytes or kind is bytearray:
            # Any text among the bytes stays readable, so that a secret there is found too.
            return {f"${kind.__name__}": value.decode("utf-8", "surrogateescape")}
        if kind is float and not math.isfinite(value):
            return {"$float": str(value)}
        return value

    def _add_json(self, value: Any) -> int:
        return self._add_line(to_line({"value": value}))

    def _add_line(self, line: bytes) -> int:
        number = self._values.number_of_line.get(line, self._number_of_line.get(line))
        if number is None:
            number = self._number_of_line[line] = len(self._values.saved) + len(self.lines)
            self.lines.append(line)
        return number


class _Decoder:
    """Turns numbered values back into what `ormsgpack` packs as the serialiser's own bytes."""

    def __init__(self, values: Values, known: dict[int, Any]) -> None:
        self.used: dict[int, Any] = {}
        self._values = values
        self._known = known
        self._parse = json.JSONDecoder(object_hook=self._from_json).decode

    def value(self, number: int) -> Any:
        if number not in self.used:
            self.used[number] = self._known[number] if number in self._known else self._decode(number)
        return self.used[number]

    def _decode(self, number: int) -> Any:
        line = self._values.saved[number]
        if isinstance(line, _List):
            return [self.value(element) for element in self._values.elements(number) or []]
        value = self._parse(line[len(_VALUE_START) : -len(b"}\n")].decode())
        if isinstance(value, _Object):
            self._values.number_of_object[_digest(*value)] = number
            return ormsgpack.Ext(*value)
        return value

    def _from_json(self, fields: dict[str, Any]) -> Any:
        if len(fields) != 1:
            return fields
        [(tag, content)] = fields.items()
        match tag:
            case "$ref":
                return self.value(content)
            case "$ext":
                return _Object(content[0], ormsgpack.packb(content[1], option=_OPTIONS))
            case "$map":
                return {_as_key(key): field for key, field in content}
            case "$bytes":
                return content.encode("utf-8", "surrogateescape")
            case "$bytearray":
                return bytearray(content, "utf-8", "surrogateescape")
            case "$float":
                return float(content)
        return fields


def common_length(one: list[int], other: list[int]) -> int:
    """How many elements two lists share at their start."""
    shorter = min(len(one), len(other))
    if one[:shorter] == other[:shorter]:
        return shorter
    return next(index for index in range(shorter) if one[index] != other[index])


def _is_shared(elements: list[Any]) -> bool:
    return len(elements) >= _SHARED_LIST_LENGTH or bool(elements) and isinstance(elements[0], _Object)


def _unpack(data: bytes) -> Any:
    return ormsgpack.unpackb(data, ext_hook=_Object, option=_OPTIONS)


def _unpack_typed(typed: Typed) -> Any:
    encoding, data = typed
    match encoding:
        case "msgpack":
            return _unpack(data)
        case "null":
            return None
        case "bytes":
            return bytes(data)
        case "bytearray":
            return bytearray(data)
    raise InvalidInputError(
        f"the serialiser wrote a value as {encoding!r}, and RawSaver takes only MessagePack, which it can search and "
        "redact: use JsonPlusSerializer with no pickle_fallback and no encryption"
    )


def _as_typed(value: Any) -> Typed:
    if isinstance(value, bytearray):
        return "bytearray", bytes(value)
    return "msgpack", ormsgpack.packb(value, option=_OPTIONS)


def _as_key(key: Any) -> Any:
    return tuple(map(_as_key, key)) if isinstance(key, list) else key


def _digest(code: int, data: bytes) -> bytes:
    return bytes([code]) + hashlib.sha256(data).digest()
