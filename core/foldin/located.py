"""Events with row numbers for ids, as one side sees them: its own ids are the owners."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from foldin.arrays import Bools, Floats, Int32s, Int64s
from foldin.compiled import inner

Cell = TypeVar("Cell", bound=np.generic)


class Located(NamedTuple):
    owners: Int32s
    others: Int32s
    values: Floats
    times: Int64s
    origins: Int64s

    @classmethod
    def joined(cls, parts: Sequence["Located"]) -> "Located":
        if len(filled := [part for part in parts if part.size]) < 2:
            return filled[0] if filled else NOTHING
        return cls(*map(np.concatenate, zip(*filled, strict=True)))

    @property
    def size(self) -> int:
        return len(self.owners)

    def take(self, rows: slice | Bools | Int64s) -> "Located":
        owners, others, values, times, origins = self
        return Located(owners[rows], others[rows], values[rows], times[rows], origins[rows])

    def flipped(self) -> "Located":
        return Located(self.others, self.owners, *self[2:])

    def split(self, count: int, owners: int) -> list["Located"]:
        """By equal ranges of the rows of so many owners."""
        if count == 1:
            return [self]
        ranges = (np.arange(owners) * count // owners).astype(np.min_scalar_type(count))
        range_of = ranges[self.owners]
        order = np.argsort(range_of, kind="stable")
        ends = np.bincount(range_of, minlength=count).cumsum()
        return [self.take(order[start:end]) for start, end in pairwise([0, *ends])]


NOTHING = Located(
    np.empty(0, np.int32),
    np.empty(0, np.int32),
    np.empty(0, np.float32),
    np.empty(0, np.int64),
    np.empty(0, np.int64),
)


def distinct(rows: Int32s, among: int) -> Int32s:
    """In order."""
    used = np.zeros(among, np.bool_)
    _mark(rows, used)
    return np.flatnonzero(used).astype(np.int32)


def compacted(rows: Int32s, among: int) -> tuple[Int32s, Int32s]:
    """The distinct rows in order, and the rows as positions among those."""
    if len(used := distinct(rows, among)) == among:
        return used, rows
    positions = np.empty(among, np.int32)
    positions[used] = np.arange(len(used))
    return used, looked_up(positions, rows)


def looked_up(table: NDArray[Cell], rows: Int32s) -> NDArray[Cell]:
    """`take` with clipping, without its copy of the rows in int64."""
    found = np.empty(len(rows), table.dtype)
    _look_up(table, rows, found)
    return found


@inner
def _look_up(table: NDArray[Cell], rows: Int32s, found: NDArray[Cell]) -> None:
    for at in range(len(rows)):
        found[at] = table[np.uintp(min(rows[at], len(table) - 1))]


@inner
def _mark(rows: Int32s, used: Bools) -> None:
    for row in rows:
        used[np.uintp(row)] = True
