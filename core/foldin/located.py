"""Events with row numbers for ids, as one side sees them: its own ids are the owners."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from foldin.arrays import Bools, Floats, Int32s, Int64s
from foldin.compiled import inner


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


def compacted(rows: Int32s, among: int) -> tuple[Int32s, Int32s]:
    """The distinct rows in order, and the rows as positions among those."""
    used = np.zeros(among, np.bool_)
    _mark(rows, used)
    distinct = np.flatnonzero(used).astype(np.int32)
    return distinct, rows if used.all() else (used.cumsum(dtype=np.int32) - 1)[rows]


@inner
def _mark(rows: Int32s, used: Bools) -> None:
    for row in rows:
        used[np.uintp(row)] = True
