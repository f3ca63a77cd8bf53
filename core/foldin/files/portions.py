"""Cutting files and folders into portions that can each be read alone, anywhere."""

import io
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import IO, Any, NamedTuple

from upath import UPath

from foldin.compiled import in_parallel
from foldin.errors import InputError
from foldin.files import parquet, text
from foldin.files.cells import Cells
from foldin.files.columns import Chosen, Columns, chosen_from
from foldin.places import Location, entries, failing_as, place
from foldin.ratings import Ratings
from foldin.scale import Scale, check_scale
from foldin.tally import Tally

Opener = Callable[[], IO[bytes]]
_BYTES_IN_A_LINE = 25
_TABLE_LOGS = {"_delta_log", ".hoodie"}


class Reading(NamedTuple):
    ratings: Ratings
    columns: list[dict[str, str]]  # for each portion of a file: its name for each role


class Portion(NamedTuple):
    read: Callable[[Scale | None], Reading]
    rows: int  # a guess, for text


def portions_of(locations: Sequence[Location | Ratings], columns: Columns = None) -> list[Portion]:
    """In the order given, then of a folder's names, then of the rows."""
    if not locations:
        raise InputError("no file was given")
    chosen = chosen_from(columns)
    return [portion for location in locations for portion in _portions(location, chosen)]


def _portions(location: Location | Ratings, chosen: Chosen) -> list[Portion]:
    if isinstance(location, Ratings):
        return [Portion(partial(_given, location), len(location))]
    if not isinstance(location, str | os.PathLike | UPath):
        raise InputError(f"expected a path, not {type(location).__name__}")
    if str(location) == "-":
        portions = _cut_stream("standard input", chosen, sys.stdin.buffer.read())
    else:
        top = place(location)
        with failing_as(f"read {location}", InputError):
            found = list(_files(top, str(location), top.fs.info(top.path)))
        cuts = in_parallel(lambda file: _cut_file(top, chosen, *file), found)
        portions = list(chain.from_iterable(cuts))
    if not portions:
        raise InputError(f"{location}: there are no ratings in it")
    return portions


def _files(path: UPath, shown: str, entry: dict[str, Any]) -> Iterator[tuple[UPath, str, int]]:
    """Each file with its name for messages, and its size."""
    if entry["type"] != "directory":
        yield path, shown, entry["size"]
        return
    inside = entries(path)
    if log := _TABLE_LOGS & set(inside):
        raise InputError(f"{shown} has a {log.pop()}, and so outdated files: export the table")
    for name in (name for name in inside if not name.startswith(("_", "."))):
        yield from _files(path / name, f"{shown.rstrip('/')}/{name}", inside[name])


def _cut_file(top: UPath, chosen: Chosen, path: UPath, shown: str, size: int) -> list[Portion]:
    if not size:  # perhaps a pipe
        with _naming(shown):
            data = path.read_bytes()
        return _cut_stream(shown, chosen, data)
    keys = parquet.partition_keys(path.parts[len(top.parts) : -1])
    return _cut(shown, chosen, partial(_opened, path), size, keys)


def _opened(path: UPath) -> IO[bytes]:
    return path.open("rb")


def _cut_stream(shown: str, chosen: Chosen, data: bytes) -> list[Portion]:
    """It can be read only here and once, so its portions carry its bytes."""
    return _cut(shown, chosen, partial(io.BytesIO, data), len(data), {})


def _cut(
    shown: str, chosen: Chosen, opener: Opener, size: int, keys: dict[str, str | None]
) -> list[Portion]:
    with _naming(shown), opener() as file:
        groups = parquet.row_groups(file)
    if groups is None:
        readers = [(partial(text.cells, chosen), size // _BYTES_IN_A_LINE)]
    else:
        readers = [(partial(parquet.cells, keys, group, chosen), group.rows) for group in groups]
    return [Portion(partial(_read, shown, opener, cells), rows) for cells, rows in readers]


def _read(
    shown: str, opener: Opener, cells_in: Callable[[IO[bytes]], Cells], scale: Scale | None
) -> Reading:
    with _naming(shown), opener() as file:
        cells = cells_in(file)
        return Reading(cells.ratings(scale), [cells.names])


def _given(ratings: Ratings, scale: Scale | None) -> Reading:
    if scale:
        check_scale(Tally.of(ratings.values).extremes, scale)
    return Reading(ratings, [])


@contextmanager
def _naming(shown: str) -> Iterator[None]:
    with failing_as(f"read {shown}", InputError):
        try:
            yield
        except InputError as error:
            raise InputError(f"{shown}: {error}") from None
