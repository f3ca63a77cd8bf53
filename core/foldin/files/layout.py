"""Finding the separator, the header and the columns in the first lines of a file."""

import csv
import re
from typing import NamedTuple

from foldin.errors import InputError
from foldin.files.columns import NEEDED, Chosen, all_roles_of, candidates, roles_of
from foldin.files.spellings import NUMBER

SEPARATORS = ("::", "\t", ";", ",", "|")
SPACES = " "
_EXPECTED = (
    "expected a header that names user, item and rating, or rows of user, item, rating[, time]"
)


class Layout(NamedTuple):
    separator: str
    skip: int  # lines before the first rating
    names: list[str]
    roles: dict[str, int]


def find_layout(lines: list[str], chosen: Chosen) -> Layout:
    """Titles may come before a header. Without a header, the first line must be a rating."""
    filled = [(at, line) for at, line in enumerate(lines) if line.strip(" \t,;|")]
    if not filled:
        raise InputError("the file is empty")
    nearly = None
    # Spaces come last, because a title has them too.
    for separators in ((*SEPARATORS, "\t\t"), (SPACES,)):
        for at, line in filled:
            for separator in separators:
                cells = _cells(line, separator)
                named = _named_roles(cells, chosen)
                if named == len(NEEDED):
                    return _below_header(separator, at, cells, chosen)
                if at == filled[0][0] and (layout := _headerless(separator, at, cells, chosen)):
                    return layout
                if named and len(cells) > 1 and not (nearly and nearly[0] >= named):
                    nearly = named, separator, at, cells
        if nearly:
            return _below_header(*nearly[1:], chosen)
    at, line = filled[0]
    raise InputError(f"line {at + 1}: {_EXPECTED}, not {line.strip()!r:.80}; or give --columns")


def _cells(line: str, separator: str) -> list[str]:
    if len(separator) > 1:
        return [cell.strip() for cell in line.split(separator)]
    if separator == SPACES:
        line = re.sub(r"[ \t]+", " ", line.strip())
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _named_roles(cells: list[str], chosen: Chosen) -> int:
    """How many of the needed columns a line has, if it names any and has no number for a rating."""
    found, usual = candidates(cells, chosen), candidates(cells, {})
    if any(NUMBER.fullmatch(cells[at]) for at in found["rating"]):
        return 0
    by_name = (usual[role] if chosen.get(role, "").isdecimal() else found[role] for role in NEEDED)
    return sum(bool(found[role]) for role in NEEDED) if any(by_name) else 0


def _below_header(separator: str, at: int, cells: list[str], chosen: Chosen) -> Layout:
    try:
        return Layout(separator, at + 1, cells, all_roles_of(cells, chosen))
    except InputError as error:
        raise InputError(f"line {at + 1}: {error}") from None


def _headerless(separator: str, at: int, cells: list[str], chosen: Chosen) -> Layout | None:
    used = len(cells) - (not cells[-1])  # a line may end in its separator
    if used not in (3, 4) and not set(NEEDED) <= set(chosen):
        return None
    if not all(name.isdecimal() for name in chosen.values() if name):
        return None
    usual = ["user", "item", "rating", "time" if len(cells) == 4 or used == 4 else ""]
    roles = roles_of([*usual, *[""] * len(cells)][: len(cells)], chosen)
    if not set(NEEDED) | set(filter(chosen.get, chosen)) <= set(roles):
        return None
    if not (cells[roles["item"]] and NUMBER.fullmatch(cells[roles["rating"]])):
        return None
    return Layout(separator, at, [str(place + 1) for place in range(len(cells))], roles)
