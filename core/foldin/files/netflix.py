"""The Netflix Prize's layout: a line `movie:`, then that movie's lines of `user,rating,date`."""

import re

import numpy as np
import pyarrow.compute as pc

from foldin.files import delimited
from foldin.files.cells import Cells
from foldin.files.layout import Layout

_LAYOUT = Layout(",", 0, ["1", "2", "3"], {"user": 0, "rating": 1, "time": 2})
_NAMES = {"user": "1", "item": "block", "rating": "2", "time": "3"}


def is_netflix(first_line: str) -> bool:
    return bool(re.fullmatch(r"\d+:", first_line))


def cells(data: bytes) -> Cells:
    """Each rating gets the movie above it, and the movies' own lines are left empty."""
    three_columns = (data + b"\n").replace(b":\n", b":,,\n").replace(b":\r", b":,,\r")
    columns, lines = delimited.split(three_columns, _LAYOUT)
    users = columns["user"]
    is_movie = pc.ends_with(users, ":").fill_null(False)
    movies = pc.binary_slice(users.filter(is_movie), 0, -1)
    items = movies.take(np.maximum(np.cumsum(is_movie.to_numpy()) - 1, 0))
    users = pc.if_else(is_movie, None, users)
    columns |= {"user": users, "item": pc.if_else(users.is_null(), None, items)}
    return delimited.without_empty_rows(columns, lines, _NAMES)
