"""Ratings, their counterparts, and gathering a block of those rows where it stays in the cache."""

from typing import NamedTuple

import numpy as np

from foldin.arrays import Floats, Int32s, Int64s
from foldin.compiled import also_compiled, compiled, inlined, inner
from foldin.solver.lanes import (
    LANES,
    load,
    splat,
    store,
)

LINE = 16  # floats in a cache line
BLOCK_ROWS = 64


class Rows(NamedTuple):
    """Ratings grouped by entity: those of entity `e` are at `starts[e]:starts[e + 1]`."""

    starts: Int64s
    others: Int32s
    values: Floats  # NaN is skipped


class Counterparts(NamedTuple):
    """The side that is held fixed. The last row stands in for every row past the end.

    A row is `[factors, 1, bias]` and then their variances, each half padded to whole lines.
    `project` needs only the first half.
    """

    table: Floats
    size: int
    mean: float
    deviation: float


class Scratch(NamedTuple):
    block: Floats  # gathered rows, after one row that sums their variances
    values: Floats
    sources: Int64s  # where the block's rows are in the table
    upcoming: Int64s  # and the next block's
    gram: Floats


@also_compiled
def aligned_zeros(length: int) -> Floats:
    """A line after the end may be read too."""
    longer = np.zeros(length + 2 * LINE, np.float32)
    skip = (LINE - np.int64(longer.ctypes.data) // 4 % LINE) % LINE
    return longer[skip : skip + length]


@also_compiled
def padded(size: int) -> int:
    return -(-size // LINE) * LINE


@compiled
def scratch_for(fixed: Counterparts) -> Scratch:
    width = padded(fixed.size)
    block, gram = aligned_zeros((BLOCK_ROWS + 3) * width), aligned_zeros(width * width)
    values, places = np.empty(BLOCK_ROWS, np.float32), np.empty((2, BLOCK_ROWS), np.int64)
    return Scratch(block, values, places[0], places[1], gram.reshape(width, width))


@inlined
def list_ratings(rows: Rows, start: int, end: int, fixed: Counterparts, scratch: Scratch) -> int:
    """Note where some ratings' counterparts are and the ratings, standardised; and count them."""
    others, values, (height, stride), count = rows.others, rows.values, fixed.table.shape, 0
    mean, scale = np.float32(fixed.mean), np.float32(1 / fixed.deviation)
    for rating in range(start, end):
        at, here = np.uintp(count), np.uintp(rating)
        ahead = others[np.uintp(min(rating + BLOCK_ROWS, len(others) - 1))]
        scratch.sources[at] = min(others[here], height - 1) * stride
        scratch.upcoming[at] = min(ahead, height - 1) * stride
        scratch.values[at] = (values[here] - mean) * scale
        count += not np.isnan(values[here])
    return count


@inner
def gather(count: int, fixed: Counterparts, scratch: Scratch) -> None:
    """Copy the listed ratings' rows into the block."""
    table, block, width = fixed.table, scratch.block, fixed.table.shape[1] // 2
    for column in range(0, fixed.size, LANES):
        odd = even = splat(0)
        for index in range(count):
            source = scratch.sources[np.uintp(index)] + column
            store(block, (index + 1) * width + column, load(table, source))
            odd, even = even, odd + load(table, source + width)
        store(block, column, odd + even)
    for index in range(count):
        bias = np.uintp((index + 1) * width + fixed.size - 1)
        block[bias] = scratch.values[np.uintp(index)] - block[bias]
