"""The solver's compiled calls: from many entities' ratings to their sums and solutions."""

import numpy as np

from foldin.arrays import Doubles, Floats
from foldin.compiled import compiled
from foldin.solver.blocks import BLOCK_ROWS, Counterparts, Rows, aligned_zeros, scratch_for
from foldin.solver.cholesky import add_prior, solve_lanes
from foldin.solver.gram import corner, put_sums
from foldin.solver.lanes import (
    LANES,
    splat,
    store,
    transpose,
)

_SUMMED_IN_FLOAT32 = 4 * BLOCK_ROWS


@compiled
def solve(
    rows: Rows, fixed: Counterparts, prior: Floats, sums: Doubles
) -> tuple[Floats, Floats, Floats]:
    """Each entity's solution, the diagonal of its matrix, and its unexplained squared targets.

    `prior` is a triangle like the sums. `sums`, unless empty, has one triangle per entity,
    which is added to that of its rows.
    """
    count, size, scratch = len(rows.starts) - 1, fixed.size, scratch_for(fixed)
    solutions = np.empty((count, size - 1), np.float32)
    diagonals = np.empty((count, size - 1), np.float32)
    unexplained = np.empty(count, np.float32)
    room = (corner(size) // LANES + 2) * LANES
    packed, diagonal = aligned_zeros(room * LANES), aligned_zeros(size * LANES)
    system = aligned_zeros((corner(size + 3) + LANES) * LANES)
    by_lane = system.reshape(-1, LANES)
    for first in range(0, count, LANES):
        lanes = min(LANES, count - first)
        for lane in range(lanes):
            start, end = rows.starts[first + lane], rows.starts[first + lane + 1]
            put_sums(rows, start, end, fixed, scratch, packed, lane * room)
            store(packed, lane * room + corner(size), splat(0))
            if len(sums):
                for at in range(corner(size)):
                    packed[np.uintp(lane * room + at)] += sums[first + lane, at]
        for at in range(0, corner(size), LANES):
            transpose(packed, at, room, system, at * LANES)
        add_prior(system, size, prior, diagonal)
        solve_lanes(system, size, diagonal)
        answer = by_lane[corner(size - 1) :]
        for lane in range(lanes):
            for column in range(size - 1):
                solutions[first + lane, column] = answer[column, lane]
                diagonals[first + lane, column] = diagonal[column * LANES + lane]
            unexplained[first + lane] = answer[size - 1, lane]
    return solutions, diagonals, unexplained


@compiled
def add_sums(rows: Rows, fixed: Counterparts, sign: float, sums: Doubles) -> None:
    """Add each entity's rows to its float64 sums, or with a sign of -1 take them out."""
    scratch, packed = scratch_for(fixed), aligned_zeros(corner(fixed.size) + LANES)
    for entity in range(len(sums)):
        end = rows.starts[entity + 1]
        for first in range(rows.starts[entity], end, _SUMMED_IN_FLOAT32):
            put_sums(rows, first, min(first + _SUMMED_IN_FLOAT32, end), fixed, scratch, packed, 0)
            for at in range(sums.shape[1]):
                sums[entity, at] += sign * packed[at]
