"""The solver's inner loops. One file, because numba's cache watches only the caller's file.

An entity's ratings give rows `[counterpart's factors, 1, target]` of `size` floats. The lower
triangle of their Gram matrix, its *sums*, holds the normal equations: the matrix, with the
right-hand side as its last row. Triangles are packed row by row.
"""

from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from foldin.arrays import Doubles, Floats, Int32s, Int64s
from foldin.compiled import compiled, inner
from foldin.solver.lanes import LANES, broadcast, load, maximum, prefetch, splat, sqrt, store

LINE = 16  # floats in a cache line
_BLOCK_ROWS = 96
_PREFETCH_AHEAD = 12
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
    """

    table: Floats
    size: int
    mean: float
    deviation: float


class _Scratch(NamedTuple):
    block: Floats  # gathered rows, after one row that sums their variances
    upcoming: Int64s  # where the next block's rows are in the table
    gram: Floats


@register_jitable  # type: ignore[untyped-decorator]
def aligned_zeros(length: int) -> Floats:
    padded = np.zeros(length + LINE, np.float32)
    skip = (LINE - np.int64(padded.ctypes.data) // 4 % LINE) % LINE
    return padded[skip : skip + length]


@compiled
def _scratch_for(fixed: Counterparts) -> _Scratch:
    width = fixed.table.shape[1] // 2
    block, gram = aligned_zeros((_BLOCK_ROWS + 1) * width), aligned_zeros(width * width)
    return _Scratch(block, np.empty(_BLOCK_ROWS, np.int64), gram.reshape(width, width))


@compiled
def _corner(row: int) -> int:
    """Where a row starts in a packed triangle."""
    return row * (row + 1) >> 1


@inner
def _gather(rows: Rows, start: int, end: int, fixed: Counterparts, scratch: _Scratch) -> int:
    """Copy the rows of some ratings into the block, and count them."""
    table, others, values, block = fixed.table, rows.others, rows.values, scratch.block
    last, width = len(table) - 1, table.shape[1] // 2
    for column in range(0, width, LANES):
        store(block, column, splat(0))
    count = 0
    for rating in range(start, end):
        if np.isnan(values[rating]):
            continue
        ahead = others[min(rating + _BLOCK_ROWS, len(others) - 1)]
        scratch.upcoming[count] = min(ahead, last) * 2 * width
        count += 1
        other = min(others[rating], last)
        source, row = other * 2 * width, count * width
        for column in range(0, width, LANES):
            store(block, row + column, load(table, source + column))
            store(block, column, load(block, column) + load(table, source + width + column))
        target = (values[rating] - fixed.mean) * (1 / fixed.deviation)
        block[row + fixed.size - 1] = target - table[other, fixed.size - 1]
    return count


@inner
def _add_block(count: int, fixed: Counterparts, scratch: _Scratch) -> None:
    """Add the block's Gram matrix to `gram`, in register tiles of eight rows.

    Each tile also prefetches one cache line of every upcoming row.
    """
    block, upcoming, gram = scratch
    width, line = fixed.table.shape[1] // 2, 0
    for top in range(0, fixed.size, 8):
        for left in range(0, top + 8, LANES):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0)
            for index in range(count):
                if line < 2 * width:
                    prefetch(fixed.table, upcoming[index] + line)
                row = (index + 1) * width
                across = load(block, row + left)
                s0 += broadcast(block, row + top) * across
                s1 += broadcast(block, row + top + 1) * across
                s2 += broadcast(block, row + top + 2) * across
                s3 += broadcast(block, row + top + 3) * across
                s4 += broadcast(block, row + top + 4) * across
                s5 += broadcast(block, row + top + 5) * across
                s6 += broadcast(block, row + top + 6) * across
                s7 += broadcast(block, row + top + 7) * across
            line += LINE
            at = top * width + left
            for total in (s0, s1, s2, s3, s4, s5, s6, s7):
                store(gram, at, load(gram, at) + total)
                at += width
    for column in range(fixed.size):
        gram[column, column] += block[column]


@inner
def _gram(rows: Rows, start: int, end: int, fixed: Counterparts, scratch: _Scratch) -> None:
    """Put the sums of some ratings in the lower triangle of `gram`."""
    width = fixed.table.shape[1] // 2
    for row in range(fixed.size):
        for column in range(0, row + 1, LANES):
            store(scratch.gram, row * width + column, splat(0))
    for first in range(start, end, _BLOCK_ROWS):
        count = _gather(rows, first, min(first + _BLOCK_ROWS, end), fixed, scratch)
        _add_block(count, fixed, scratch)


@inner
def _add_prior(system: Floats, size: int, prior: Floats, diagonal: Floats) -> None:
    for row in range(size):
        last = _corner(row) + row
        least = load(system, last * LANES) * splat(1 + _LEAST_RIDGE * size * (row < size - 1))
        for at in range(_corner(row), last + 1):
            store(system, at * LANES, load(system, at * LANES) + broadcast(prior, at))
        store(system, last * LANES, maximum(load(system, last * LANES), least))
        store(diagonal, row * LANES, load(system, last * LANES))


@inner
def _solve_lanes(system: Floats, size: int, diagonal: Floats) -> None:
    """Factorise one system in each lane, and solve into the last row.

    The last entry becomes the part of the squared targets that the solution leaves unexplained.
    """
    for column in range(size):
        own = _corner(column) * LANES
        inverse = splat(0)
        # Four rows at a time. The up to three past the end are scratch space.
        for row in range(column, size, 4):
            r0, r1, r2, r3 = _corner(row), _corner(row + 1), _corner(row + 2), _corner(row + 3)
            s0, s1 = load(system, (r0 + column) * LANES), load(system, (r1 + column) * LANES)
            s2, s3 = load(system, (r2 + column) * LANES), load(system, (r3 + column) * LANES)
            for earlier in range(column):
                factor = load(system, own + earlier * LANES)
                s0 -= factor * load(system, (r0 + earlier) * LANES)
                s1 -= factor * load(system, (r1 + earlier) * LANES)
                s2 -= factor * load(system, (r2 + earlier) * LANES)
                s3 -= factor * load(system, (r3 + earlier) * LANES)
            if row > column:
                s0 = s0 * inverse
            elif column < size - 1:
                least = load(diagonal, column * LANES) * splat(_LEAST_RIDGE * size / 2)
                s0 = inverse = splat(1) / sqrt(maximum(s0, least))
            store(system, (r0 + column) * LANES, s0)
            store(system, (r1 + column) * LANES, s1 * inverse)
            store(system, (r2 + column) * LANES, s2 * inverse)
            store(system, (r3 + column) * LANES, s3 * inverse)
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
    system, diagonal = aligned_zeros(_corner(size + 3) * LANES), aligned_zeros(size * LANES)
    by_lane = system.reshape(-1, LANES)
    for first in range(0, count, LANES):
        lanes = min(LANES, count - first)
        by_lane[:, lanes:] = 0
        for lane in range(lanes):
            entity = first + lane
            _gram(rows, rows.starts[entity], rows.starts[entity + 1], fixed, scratch)
            for row in range(size):
                for column in range(row + 1):
                    by_lane[np.uintp(_corner(row) + column), lane] = scratch.gram[row, column]
            if len(sums):
                for at in range(_corner(size)):
                    by_lane[at, lane] += sums[entity, at]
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
    scratch = _scratch_for(fixed)
    for entity in range(len(sums)):
        end = rows.starts[entity + 1]
        for first in range(rows.starts[entity], end, _BLOCK_ROWS):
            _gram(rows, first, min(first + _BLOCK_ROWS, end), fixed, scratch)
            for row in range(fixed.size):
                for column in range(row + 1):
                    sums[entity, np.uintp(_corner(row) + column)] += (
                        sign * scratch.gram[row, column]
                    )


@compiled
def project(rows: Rows, fixed: Counterparts, biases: Floats) -> Floats:
    """Multiply the sparse matrix of residuals after both biases by the fixed side's factors."""
    table, others, values = fixed.table, rows.others, rows.values
    count, rank, width = len(rows.starts) - 1, fixed.size - 2, table.shape[1] // 2
    products = np.empty((count, rank), np.float32)
    total = aligned_zeros(width)
    for entity in range(count):
        total[:] = 0
        for rating in range(rows.starts[entity], rows.starts[entity + 1]):
            if np.isnan(values[rating]):
                continue
            ahead = others[min(rating + _PREFETCH_AHEAD, len(others) - 1)] * 2 * width
            source = others[rating] * 2 * width
            target = (values[rating] - fixed.mean) * (1 / fixed.deviation)
            residual = splat(target - biases[entity]) - broadcast(table, source + rank + 1)
            for column in range(0, width, LANES):
                prefetch(table, ahead + column)
                store(total, column, load(total, column) + residual * load(table, source + column))
        for column in range(rank):
            products[entity, column] = total[column]
    return products
