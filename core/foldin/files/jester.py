"""Jester's matrix: a line for each user, with a count of ratings and then a cell for each joke."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldin.errors import InputError
from foldin.files import delimited
from foldin.files.cells import Cells
from foldin.files.layout import SEPARATORS, Layout

NAMES = {"user": "line", "item": "column", "rating": "cell"}
_UNRATED = r"^\s*99([.,]0+)?\s*$"
_LEAST_JOKES = 100


def layout_of(first_line: str) -> Layout | None:
    """A line that counts its own cells other than 99 is nothing else."""
    for separator in SEPARATORS:
        count, *jokes = first_line.split(separator)
        rated = sum(not re.match(_UNRATED, joke) for joke in jokes)
        if len(jokes) >= _LEAST_JOKES and count.strip() == str(rated):
            names = ["user", *map(str, range(1, len(jokes) + 1))]
            return Layout(separator, 0, names, {name: at for at, name in enumerate(names)})
    return None


def cells(data: delimited.Data, layout: Layout) -> Cells:
    columns, _, where = delimited.cells(data, layout)
    counts, *jokes = (column.fill_null(b"").combine_chunks() for column in columns.values())
    rated = ~np.array([pc.match_substring_regex(joke, _UNRATED) for joke in jokes]).T
    for row, (count, found) in enumerate(zip(counts.to_pylist(), rated.sum(1), strict=True)):
        if count.strip() != b"%d" % found:
            raise InputError(f"{where(row)}: the first cell does not count its {found} ratings")
    users, items = np.nonzero(rated)
    values = pa.concat_arrays(jokes).take(items * len(counts) + users)
    long = {"user": pa.array(users + 1), "item": pa.array(items + 1), "rating": values}
    return Cells(long, NAMES, lambda row: where(users[row]))
