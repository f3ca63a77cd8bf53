"""Cutting a file or a folder into portions that can each be read alone, anywhere."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from operator import call
from typing import Any, NamedTuple

from upath import UPath

from foldin.compiled import in_parallel
from foldin.errors import InputError
from foldin.files import delimited, parquet
from foldin.places import Location, entries, failing_as, place
from foldin.ratings import Ratings

_BYTES_IN_A_LINE = 25
_TABLE_LOGS = {"_delta_log", ".hoodie"}


class Portion(NamedTuple):
    read: Callable[[], Ratings]
    rows: int  # a guess, for text


def read_ratings(path: Location) -> Ratings:
    """Read user, item, rating and perhaps time from a file or a folder, local or at s3://.

    A file is Parquet, or UTF-8 text separated by , ; | :: or tabs.
    """
    return read_portions(portions_of(path))


def read_portions(portions: Sequence[Portion]) -> Ratings:
    return Ratings.joined(in_parallel(call, [portion.read for portion in portions]))


def portions_of(location: Location | Ratings) -> list[Portion]:
    """In the order of the files' names, and of their rows."""
    if isinstance(location, Ratings):
        return [Portion(partial(Ratings.joined, [location]), len(location))]
    top = place(location)
    with failing_as(f"read {location}", InputError):
        found = list(_files(top, str(location), top.fs.info(top.path)))
    portions = list(chain.from_iterable(in_parallel(lambda file: _cut(top, *file), found)))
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


def _cut(top: UPath, path: UPath, shown: str, size: int) -> list[Portion]:
    """A pipe has no size, and can be read only once."""
    with _naming(shown):
        if size and (groups := parquet.row_groups(path)) is not None:
            keys = parquet.partition_keys(path.parts[len(top.parts) : -1])
            readers = [(partial(parquet.read, path, keys, group), group.rows) for group in groups]
        else:
            readers = [(partial(delimited.read, path), size // _BYTES_IN_A_LINE)]
    return [Portion(partial(_read, shown, read), rows) for read, rows in readers]


def _read(shown: str, read: Callable[[], Ratings]) -> Ratings:
    with _naming(shown):
        return read()


@contextmanager
def _naming(shown: str) -> Iterator[None]:
    with failing_as(f"read {shown}", InputError):
        try:
            yield
        except InputError as error:
            raise InputError(f"{shown}: {error}") from None
