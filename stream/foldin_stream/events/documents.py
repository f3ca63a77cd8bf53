"""Keys or values as documents that hold only the wanted fields: from JSON, or by a schema."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, repeat
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import UNSET

from foldin.errors import InputError
from foldin.wire.ratings import BadEventError
from foldin_stream.events.schemas import MAGIC, Schemas

LARGEST_EVENT = 1 << 20
DEEPEST_EVENT = 100
_ALL_BUT_BRACKETS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^][{}"]++', re.DOTALL)
Faults = dict[int, BadEventError]


def each(
    function: Callable[[Any], Any],
    cells: Iterable[Any],
    fallback: Callable[[int, Any], Any],
    failure: type[Exception] | tuple[type[Exception], ...] = BadEventError,
) -> list[Any]:
    """Map at the speed of `map`. `fallback` is told each failure's position and error."""
    results: list[Any] = []
    rest = map(function, cells)
    while True:
        try:
            results.extend(rest)
            return results
        except failure as error:
            results.append(fallback(len(results), error))


class Documents:
    def __init__(self, paths: Sequence[str], schemas: Schemas) -> None:
        self._schemas = schemas
        self._shape, attributes = _shape([path.split(".") for path in paths])
        self._getters = dict(zip(paths, map(attrgetter, attributes), strict=True))
        self._from_json = msgspec.json.Decoder(self._shape).decode

    def read(self, every: list[Any]) -> tuple[list[Any], Faults]:
        """A document for each. Where there is a fault, it has no field."""
        faults: Faults = {}

        def carefully(at: int, _: object) -> Any:
            try:
                return self._one(every[at])
            except BadEventError as error:
                faults[at] = BadEventError(error.reason, error.detail)  # with no frames in tow
                return None

        if self._schemas.in_use or not _are_within_limits([*filter(None, every)]):
            return [carefully(at, None) for at in range(len(every))], faults
        return each(self._from_json, every, carefully, (ValueError, TypeError)), faults

    def column(self, documents: list[Any], path: str) -> list[Any]:
        """UNSET where the field is missing."""
        return each(self._getters[path], documents, lambda *_: UNSET, AttributeError)

    def whole(self, data: bytes) -> Any:
        """With the unwanted fields too."""
        found = self._schemas.unframed(data) if data[0] == MAGIC else data
        return msgspec.json.decode(found) if isinstance(found, bytes) else found

    def _one(self, data: bytes | None) -> Any:
        if not data:
            raise BadEventError("empty", "the record has no value")
        if len(data) > LARGEST_EVENT:
            raise BadEventError("too_large", f"{len(data):,} bytes; the limit is {LARGEST_EVENT:,}")
        found = self._schemas.unframed(data) if data[0] == MAGIC else data
        try:
            if not isinstance(found, bytes):
                return msgspec.convert(found, self._shape)
            _check_depth(found)
            return self._from_json(found)
        except msgspec.ValidationError as error:
            raise BadEventError("bad_field", InputError.from_validation(error)) from None
        except ValueError as error:
            raise BadEventError("not_json", error) from None


def _shape(paths: list[list[str]]) -> tuple[Any, list[str]]:
    """A tree of structs with these leaves, and the dotted attributes that lead to each."""
    names = {name: f"f{at}" for at, name in enumerate(dict.fromkeys(path[0] for path in paths))}
    fields, attributes = [], [names[path[0]] for path in paths]
    for name, attribute in names.items():
        kind: Any = Any
        if below := [at for at, path in enumerate(paths) if path[0] == name and path[1:]]:
            struct, inner = _shape([paths[at][1:] for at in below])
            kind = struct | None
            for at, rest in zip(below, inner, strict=True):
                attributes[at] += f".{rest}"
        fields.append((attribute, kind, UNSET))
    rename = {attribute: name for name, attribute in names.items()}
    return msgspec.defstruct("Fields", fields, rename=rename, gc=False), attributes


def _are_within_limits(texts: list[bytes]) -> bool:
    """False if they have to be looked at one by one."""
    if (longest := max(map(len, texts), default=0)) <= 2 * DEEPEST_EVENT:
        return True
    openings = sum(max(map(bytes.count, texts, repeat(bracket))) for bracket in b"{[")
    return longest <= LARGEST_EVENT and openings <= DEEPEST_EVENT


def _check_depth(text: bytes) -> None:
    if text.count(b"{") + text.count(b"[") > DEEPEST_EVENT:
        steps = (1 if bracket in b"{[" else -1 for bracket in _ALL_BUT_BRACKETS.sub(b"", text))
        if any(depth > DEEPEST_EVENT for depth in accumulate(steps)):
            raise BadEventError("too_deep", f"nested more than {DEEPEST_EVENT} levels deep")
