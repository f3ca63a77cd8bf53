"""The solver's inner loops.

An entity's ratings give rows `[counterpart's factors, 1, target]` of `size` floats. The lower
triangle of their Gram matrix, its *sums*, holds the normal equations: the matrix, with the
right-hand side as its last row. Triangles are packed row by row.
"""

from typing import NamedTuple

import numpy as np

from foldin.arrays import Doubles, Floats, Int32s, Int64s
from foldin.compiled import also_compiled, compiled, inlined, inner
from foldin.solver.lanes import (
    LANES,
    Lanes,
    broadcast,
    load,
    maximum,
    prefetch,
    splat,
    sqrt,
    store,
    transpose,
)

LINE = 16  # floats in a cache line
_BLOCK_ROWS = 64
_SUMMED_IN_FLOAT32 = 4 * _BLOCK_ROWS
# Of the diagonal, per unknown. Under a weaker prior, rounding could leave a matrix indefinite.
_LEAST_RIDGE = 1e-6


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


class _Scratch(NamedTuple):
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
def _scratch_for(fixed: Counterparts) -> _Scratch:
    width = padded(fixed.size)
    block, gram = aligned_zeros((_BLOCK_ROWS + 3) * width), aligned_zeros(width * width)
    values, places = np.empty(_BLOCK_ROWS, np.float32), np.empty((2, _BLOCK_ROWS), np.int64)
    return _Scratch(block, values, places[0], places[1], gram.reshape(width, width))


@compiled
def _corner(row: int) -> int:
    """Where a row starts in a packed triangle."""
    return row * (row + 1) >> 1


@inlined
def _list(rows: Rows, start: int, end: int, fixed: Counterparts, scratch: _Scratch) -> int:
    """Note where some ratings' counterparts are and the ratings, standardised; and count them."""
    others, values, (height, stride), count = rows.others, rows.values, fixed.table.shape, 0
    mean, scale = np.float32(fixed.mean), np.float32(1 / fixed.deviation)
    for rating in range(start, end):
        at, here = np.uintp(count), np.uintp(rating)
        ahead = others[np.uintp(min(rating + _BLOCK_ROWS, len(others) - 1))]
        scratch.sources[at] = min(others[here], height - 1) * stride
        scratch.upcoming[at] = min(ahead, height - 1) * stride
        scratch.values[at] = (values[here] - mean) * scale
        count += not np.isnan(values[here])
    return count


@inner
def _gather(count: int, fixed: Counterparts, scratch: _Scratch) -> None:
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


@inlined
def _add_tile(
    count: int, table: Floats, scratch: _Scratch, top: int, left: int, across: int, line: int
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
def _add_block(count: int, fixed: Counterparts, scratch: _Scratch) -> None:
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
def _sums(
    rows: Rows,
    start: int,
    end: int,
    fixed: Counterparts,
    scratch: _Scratch,
    packed: Floats,
    at: int,
) -> None:
    """Put the sums of some ratings in `packed`, with up to a register of rubbish after them."""
    for first in range(start, end, _BLOCK_ROWS):
        count = _list(rows, first, min(first + _BLOCK_ROWS, end), fixed, scratch)
        _gather(count, fixed, scratch)
        _add_block(count, fixed, scratch)
    gram, width = scratch.gram, fixed.table.shape[1] // 2
    for row in range(fixed.size):
        for column in range(0, row + 1, LANES):
            store(packed, at + _corner(row) + column, load(gram, row * width + column))
            store(gram, row * width + column, splat(0))


@inner
def _add_prior(system: Floats, size: int, prior: Floats, diagonal: Floats) -> None:
    for row in range(size):
        last = _corner(row) + row
        least = load(system, last * LANES) * splat(1 + _LEAST_RIDGE * size * (row < size - 1))
        for at in range(_corner(row), last + 1):
            store(system, at * LANES, load(system, at * LANES) + broadcast(prior, at))
        store(system, last * LANES, maximum(load(system, last * LANES), least))
        store(diagonal, row * LANES, load(system, last * LANES))


@inlined
def _pivot(rest: Lanes, column: int, size: int, diagonal: Floats) -> Lanes:
    """What the factor's diagonal holds: one over the root, except in the right-hand side."""
    if column >= size - 1:
        return rest
    least = load(diagonal, column * LANES) * splat(_LEAST_RIDGE * size / 2)
    return splat(1) / sqrt(maximum(rest, least))


@inner
def _solve_lanes(system: Floats, size: int, diagonal: Floats) -> None:
    """Factorise one system in each lane, and solve into the last row.

    The last entry becomes the part of the squared targets that the solution leaves unexplained.
    """
    # Two columns and four rows at a time. Those past the end are scratch space.
    for column in range(0, size, 2):
        own, next_own = _corner(column) * LANES, _corner(column + 1) * LANES
        inverse = next_inverse = link = splat(0)
        for row in range(column, size, 4):
            r0, r1 = _corner(row) * LANES, _corner(row + 1) * LANES
            r2, r3 = _corner(row + 2) * LANES, _corner(row + 3) * LANES
            at, beside = column * LANES, (column + 1) * LANES
            s0, t0 = load(system, r0 + at), load(system, r0 + beside)
            s1, t1 = load(system, r1 + at), load(system, r1 + beside)
            s2, t2 = load(system, r2 + at), load(system, r2 + beside)
            s3, t3 = load(system, r3 + at), load(system, r3 + beside)
            for earlier in range(0, at, LANES):
                s, t = load(system, own + earlier), load(system, next_own + earlier)
                x0, x1 = load(system, r0 + earlier), load(system, r1 + earlier)
                x2, x3 = load(system, r2 + earlier), load(system, r3 + earlier)
                s0, s1, s2, s3 = s0 - s * x0, s1 - s * x1, s2 - s * x2, s3 - s * x3
                t0, t1, t2, t3 = t0 - t * x0, t1 - t * x1, t2 - t * x2, t3 - t * x3
            if row == column:
                s0 = inverse = _pivot(s0, column, size, diagonal)
                s1 = link = s1 * inverse
                t1 = next_inverse = _pivot(t1 - link * link, column + 1, size, diagonal)
            else:
                s0, s1 = s0 * inverse, s1 * inverse
                t1 = (t1 - s1 * link) * next_inverse
                store(system, r0 + beside, (t0 - s0 * link) * next_inverse)
            s2, s3 = s2 * inverse, s3 * inverse
            t2, t3 = (t2 - s2 * link) * next_inverse, (t3 - s3 * link) * next_inverse
            store(system, r0 + at, s0)
            for start, left, right in (r1, s1, t1), (r2, s2, t2), (r3, s3, t3):
                store(system, start + at, left)
                store(system, start + beside, right)
    answer = _corner(size - 1) * LANES
    for row in range(size - 2, -1, -1):
        own = _corner(row) * LANES
        unknown = load(system, answer + row * LANES) * load(system, own + row * LANES)
        store(system, answer + row * LANES, unknown)
        for at in range(0, row * LANES, LANES):
            store(system, answer + at, load(system, answer + at) - unknown * load(system, own + at))


@compiled
def solve(
    rows: Rows, fixed: Counterparts, prior: Floats, sums: Doubles
) -> tuple[Floats, Floats, Floats]:
    """Each entity's solution, the diagonal of its matrix, and its unexplained squared targets.

    `prior` is a triangle like the sums. `sums`, unless empty, has one triangle per entity,
    which is added to that of its rows.
    """
    count, size, scratch = len(rows.starts) - 1, fixed.size, _scratch_for(fixed)
    solutions = np.empty((count, size - 1), np.float32)
    diagonals = np.empty((count, size - 1), np.float32)
    unexplained = np.empty(count, np.float32)
    room = (_corner(size) // LANES + 2) * LANES
    packed, diagonal = aligned_zeros(room * LANES), aligned_zeros(size * LANES)
    system = aligned_zeros((_corner(size + 3) + LANES) * LANES)
    by_lane = system.reshape(-1, LANES)
    for first in range(0, count, LANES):
        lanes = min(LANES, count - first)
        for lane in range(lanes):
            start, end = rows.starts[first + lane], rows.starts[first + lane + 1]
            _sums(rows, start, end, fixed, scratch, packed, lane * room)
            store(packed, lane * room + _corner(size), splat(0))
            if len(sums):
                for at in range(_corner(size)):
                    packed[np.uintp(lane * room + at)] += sums[first + lane, at]
        for at in range(0, _corner(size), LANES):
            transpose(packed, at, room, system, at * LANES)
        _add_prior(system, size, prior, diagonal)
        _solve_lanes(system, size, diagonal)
        answer = by_lane[_corner(size - 1) :]
        for lane in range(lanes):
            for column in range(size - 1):
                solutions[first + lane, column] = answer[column, lane]
                diagonals[first + lane, column] = diagonal[column * LANES + lane]
            unexplained[first + lane] = answer[size - 1, lane]
    return solutions, diagonals, unexplained


@compiled
def add_sums(rows: Rows, fixed: Counterparts, sign: float, sums: Doubles) -> None:
    """Add each entity's rows to its float64 sums, or with a sign of -1 take them out."""
    scratch, packed = _scratch_for(fixed), aligned_zeros(_corner(fixed.size) + LANES)
    for entity in range(len(sums)):
        end = rows.starts[entity + 1]
        for first in range(rows.starts[entity], end, _SUMMED_IN_FLOAT32):
            _sums(rows, first, min(first + _SUMMED_IN_FLOAT32, end), fixed, scratch, packed, 0)
            for at in range(sums.shape[1]):
                sums[entity, at] += sign * packed[at]


@compiled
def project(rows: Rows, fixed: Counterparts, biases: Floats) -> Floats:
    """Multiply the sparse matrix of residuals after both biases by the fixed side's factors."""
    rank, scratch = fixed.size - 2, _scratch_for(fixed)
    products, total = np.empty((len(rows.starts) - 1, rank), np.float32), scratch.gram[0]
    for entity in range(len(products)):
        end = rows.starts[entity + 1]
        for first in range(rows.starts[entity], end, _BLOCK_ROWS):
            count = _list(rows, first, min(first + _BLOCK_ROWS, end), fixed, scratch)
            _add_residuals(count, biases[entity], fixed, scratch)
        for column in range(rank):
            products[entity, column] = total[column]
        total[:] = 0
    return products


@inner
def _add_residuals(count: int, bias: float, fixed: Counterparts, scratch: _Scratch) -> None:
    """Add the listed rows, each times its residual, to the first row of `gram`."""
    table = fixed.table
    for index in range(count):
        at = np.uintp(index)
        scratch.values[at] -= bias + table.flat[scratch.sources[at] + fixed.size - 1]
    for left in range(0, fixed.size, 2 * LANES):
        a0 = a1 = b0 = b1 = splat(0)
        for index in range(count):
            prefetch(table, scratch.upcoming[np.uintp(index)] + left)
            source, residual = (
                scratch.sources[np.uintp(index)] + left,
                broadcast(scratch.values, index),
            )
            a0, b0 = b0, a0 + residual * load(table, source)
            a1, b1 = b1, a1 + residual * load(table, source + LANES)
        store(scratch.gram, left, load(scratch.gram, left) + a0 + b0)
        store(scratch.gram, left + LANES, load(scratch.gram, left + LANES) + a1 + b1)
