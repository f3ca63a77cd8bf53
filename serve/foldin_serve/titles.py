"""Items' titles, from the columns that a file's header names, or else from its first two."""

import csv
import re
from collections.abc import Iterable

from foldin.errors import InputError
from foldin.files.columns import roles_of
from foldin.files.layout import SEPARATORS
from foldin.places import failing_as, place

_HEAD_LINES = 30


def read_titles(location: str) -> dict[str, str]:
    with failing_as(f"read {location}", InputError):
        data = place(location).read_bytes()
    try:
        lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", data.decode("utf-8-sig").strip())
        skip, separator, item, title = _layout(lines)
        rows = (row for row in _rows(lines[skip:], separator) if len(row) > max(item, title))
        titles = {row[item].strip(): " ".join(row[title].split()) for row in rows}
    except UnicodeDecodeError:
        raise InputError(f"{location} is not UTF-8: save it as that") from None
    except (csv.Error, InputError) as error:
        raise InputError(f"{location}: {error}") from None
    if not (titles := {name: title for name, title in titles.items() if name and title}):
        raise InputError(f"{location}: no line has both an id and a title")
    if all(re.fullmatch(r"\d+\.0+", name) for name in titles):  # saved from a column of floats
        return {name.partition(".")[0]: title for name, title in titles.items()}
    return titles


def _layout(lines: list[str]) -> tuple[int, str, int, int]:
    """Lines to skip, the separator, and the columns of the id and the title."""
    for at, line in enumerate(lines[:_HEAD_LINES]):
        for separator in (own for own in SEPARATORS if own in line):
            names = [name.strip().lower() for row in _rows([line], separator) for name in row]
            item = names.index("id") if "id" in names else roles_of(names).get("item")
            titles = [names.index(name) for name in ("title", "name") if name in names]
            if item is not None and titles:
                return at + 1, separator, item, titles[0]
    if not (found := [own for own in SEPARATORS if own in lines[0]]):
        raise InputError(f"expected lines of id and title, not {lines[0]!r:.80}")
    return 0, min(found, key=lines[0].index), 0, 1


def _rows(lines: list[str], separator: str) -> Iterable[list[str]]:
    if separator == "::":
        return (line.split(separator) for line in lines)
    return csv.reader(lines, delimiter=separator)
