"""An entity's normal equations.

An entity's ratings give rows `[counterpart's factors, 1, target]` of `size` floats. The lower
triangle of their Gram matrix, its *sums*, holds the normal equations: the matrix, with the
right-hand side as its last row. Triangles are packed row by row.
"""

import numpy as np

from foldin.arrays import Floats
from foldin.compiled import compiled, inlined, inner
from foldin.solver.blocks import BLOCK_ROWS, LINE, Counterparts, Rows, Scratch, gather, list_ratings
from foldin.solver.lanes import (
    LANES,
    Lanes,
    broadcast,
    load,
    prefetch,
    splat,
    store,
)


@compiled
def corner(row: int) -> int:
    """Where a row starts in a packed triangle."""
    return row * (row + 1) >> 1


@inlined
def _add_tile(
    count: int, table: Floats, scratch: Scratch, top: int, left: int, across: int, line: int
) -> None:
    """Four rows of the Gram matrix, up to three registers `across`, summed in registers.

    It also prefetches one cache line of every upcoming row.
    """
    block, upcoming, gram = scratch.block, scratch.upcoming, scratch.gram
    width = table.shape[1] // 2
    a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = d0 = d1 = d2 = splat(0)
    for index in range(count):
        if line < 2 * width:
            prefetch(table, upcoming[np.uintp(index)] + line)
        row = (index + 1) * width
        x0, x1 = load(block, row + left), load(block, row + left + LANES)
        x2 = load(block, row + left + 2 * LANES)
        a, b = broadcast(block, row + top), broadcast(block, row + top + 1)
        c, d = broadcast(block, row + top + 2), broadcast(block, row + top + 3)
        a0, a1, a2 = a0 + a * x0, a1 + a * x1, a2 + a * x2
        b0, b1, b2 = b0 + b * x0, b1 + b * x1, b2 + b * x2
        c0, c1, c2 = c0 + c * x0, c1 + c * x1, c2 + c * x2
        d0, d1, d2 = d0 + d * x0, d1 + d * x1, d2 + d * x2
    # What is not stored is not computed either.
    _add_down(gram, top * width + left, width, a0, b0, c0, d0)
    if across > 1:
        _add_down(gram, top * width + left + LANES, width, a1, b1, c1, d1)
    if across > 2:
        _add_down(gram, top * width + left + 2 * LANES, width, a2, b2, c2, d2)


@inlined
def _add_down(gram: Floats, at: int, width: int, a: Lanes, b: Lanes, c: Lanes, d: Lanes) -> None:
    store(gram, at, load(gram, at) + a)
    store(gram, at + width, load(gram, at + width) + b)
    store(gram, at + 2 * width, load(gram, at + 2 * width) + c)
    store(gram, at + 3 * width, load(gram, at + 3 * width) + d)


@inner
def _add_block(count: int, fixed: Counterparts, scratch: Scratch) -> None:
    """Add the block's Gram matrix to `gram`. Tiles of one register are slow, and so are avoided."""
    line = 0
    for top in range(0, fixed.size, 4):
        left, needed = 0, top // LANES + 1
        while needed:
            across = 2 if needed == 4 else min(needed, 3)
            if across == 3:
                _add_tile(count, fixed.table, scratch, top, left, 3, line)
            elif across == 2:
                _add_tile(count, fixed.table, scratch, top, left, 2, line)
            else:
                _add_tile(count, fixed.table, scratch, top, left, 1, line)
            left, needed, line = left + across * LANES, needed - across, line + LINE
    for column in range(fixed.size):
        scratch.gram[column, column] += scratch.block[column]


@inner
def put_sums(
    rows: Rows,
    start: int,
    end: int,
    fixed: Counterparts,
    scratch: Scratch,
    packed: Floats,
    at: int,
) -> None:
    """Put the sums of some ratings in `packed`, with up to a register of rubbish after them."""
    for first in range(start, end, BLOCK_ROWS):
        count = list_ratings(rows, first, min(first + BLOCK_ROWS, end), fixed, scratch)
        gather(count, fixed, scratch)
        _add_block(count, fixed, scratch)
    gram, width = scratch.gram, fixed.table.shape[1] // 2
    for row in range(fixed.size):
        for column in range(0, row + 1, LANES):
            store(packed, at + corner(row) + column, load(gram, row * width + column))
            store(gram, row * width + column, splat(0))
