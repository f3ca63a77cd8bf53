"""The Netflix Prize's layout: a line `movie:`, then that movie's lines of `user,rating,date`."""

import re
from typing import Any

import numpy as np
import pyarrow.compute as pc

from foldin.files.layout import Layout

LAYOUT = Layout(",", skip=0, width=3, columns={"user": 0, "rating": 1, "time": 2})


def is_netflix(first_line: str) -> bool:
    return bool(re.fullmatch(r"\d+:", first_line))


def as_three_columns(data: bytes) -> bytes:
    return (data + b"\n").replace(b":\n", b":,,\n").replace(b":\r", b":,,\r")


def with_items(cells: dict[str, Any]) -> dict[str, Any]:
    """Give each rating the movie above it, and leave the movies' own lines empty."""
    is_movie = pc.ends_with(cells["user"], ":")
    movies = pc.binary_slice(cells["user"].filter(is_movie), 0, -1)
    items = movies.take(np.cumsum(is_movie.to_numpy(zero_copy_only=False)) - 1)
    no_user = pc.or_(is_movie, pc.equal(pc.binary_length(cells["user"]), 0))
    return cells | {
        "user": pc.if_else(is_movie, b"", cells["user"]),
        "item": pc.if_else(no_user, b"", items),
    }
