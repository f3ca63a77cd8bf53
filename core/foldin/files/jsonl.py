"""JSON Lines. msgspec reads it, because Arrow's reader refuses ids that mix numbers and text."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from foldin.errors import InputError
from foldin.files.cells import Cells
from foldin.files.columns import Chosen, all_roles_of, candidates

_decode = msgspec.json.Decoder(dict[str, Any]).decode


def is_json(first_line: str) -> bool:
    """A CSV may begin with an id such as {7} too."""
    return bool(re.match(r'\[?\s*(\{\s*("|$)|$)', first_line))


def cells(data: bytes, chosen: Chosen) -> Cells:
    lines = data.splitlines()
    filled = [at for at, line in enumerate(lines) if line.strip()]
    keys = list(dict.fromkeys(chain.from_iterable(_objects(lines, filled))))
    if (found := candidates(keys, chosen))["op"] and not found["rating"]:
        keys.append("rating")  # deletes need none
    names = {role: keys[at] for role, at in all_roles_of(keys, chosen).items()}
    flat = [row.get(name) for row in _objects(lines, filled) for name in names.values()]
    columns = {role: flat[at :: len(names)] for at, role in enumerate(names)}
    return Cells(columns, names, lambda row: f"line {filled[row] + 1}")


def _objects(lines: list[bytes], filled: list[int]) -> Iterator[dict[str, Any]]:
    for at in filled:
        try:
            yield _decode(lines[at])
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"line {at + 1}: expected one JSON object a line: {error}") from None
