"""Finding the separator, the header and the columns in the first lines of a file."""

import csv
import re
from typing import NamedTuple

from foldin.errors import InputError

SEPARATORS = ("::", "\t", ";", ",", "|")
_NAMES = {
    "user": "(user|customer|reviewer)(id)?",
    "item": "(item|movie|joke|product)(id)?",
    "rating": "ratings?|score|stars",
    "time": "timestamp|time|date|datetime|ratedat|createdat",
}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_EXPECTED = (
    "expected a header that names user, item and rating, or rows of user, item, rating[, time]"
)


class Layout(NamedTuple):
    separator: str
    skip: int  # lines before the first rating
    width: int
    columns: dict[str, int]  # where user, item, rating and perhaps time are


def find_layout(lines: list[str]) -> Layout:
    """Titles may come before a header. Without a header, the first line must be a rating."""
    filled = [(at, line) for at, line in enumerate(lines) if line.strip(" \t,;|\r")]
    if not filled:
        raise InputError("the file is empty")
    for at, line in filled:
        for separator in SEPARATORS:
            cells = _cells(line, separator)
            if columns := _named_columns(cells, at + 1):
                return Layout(separator, at + 1, len(cells), columns)
        for separator in SEPARATORS:
            cells = _cells(line, separator)
            used = len(cells) - (not cells[-1])  # a line may end in its separator
            if used in (3, 4) and _NUMBER.fullmatch(cells[2]) and at == filled[0][0]:
                roles = zip(_NAMES, range(len(cells)), strict=False)
                return Layout(separator, at, len(cells), dict(roles))
    at, line = filled[0]
    raise InputError(f"line {at + 1}: {_EXPECTED}, not {line.strip()!r:.80}")


def _cells(line: str, separator: str) -> list[str]:
    cells = line.split("::") if separator == "::" else next(csv.reader([line], delimiter=separator))
    return [cell.strip() for cell in cells]


def roles_of(names: list[str]) -> dict[str, int]:
    """Which of these columns hold the user, the item, the rating and the time."""
    found = _candidates(names)
    for role, places in found.items():
        if len(places) > 1:
            rivals = " and ".join(repr(names[at]) for at in places)
            raise InputError(f"{rivals} could each be the {role}; rename one")
    return {role: places[0] for role, places in found.items() if places}


def _candidates(names: list[str]) -> dict[str, list[int]]:
    plain = [re.sub(r"[\W_]", "", name).lower() for name in names]
    return {
        role: [at for at, name in enumerate(plain) if re.fullmatch(pattern, name)]
        for role, pattern in _NAMES.items()
    }


def _named_columns(cells: list[str], line: int) -> dict[str, int] | None:
    found = _candidates(cells)
    if not (found["user"] and found["item"]):
        return None
    if not found["rating"]:
        raise InputError(f"line {line}: the header has no rating column")
    try:
        return roles_of(cells)
    except InputError as error:
        raise InputError(f"line {line}: {error}") from None
