"""The sparse product that the start of training needs."""

import numpy as np

from foldin.arrays import Floats
from foldin.compiled import compiled, inner
from foldin.solver.blocks import BLOCK_ROWS, Counterparts, Rows, Scratch, list_ratings, scratch_for
from foldin.solver.lanes import (
    LANES,
    broadcast,
    load,
    prefetch,
    splat,
    store,
)


@compiled
def project(rows: Rows, fixed: Counterparts, biases: Floats) -> Floats:
    """Multiply the sparse matrix of residuals after both biases by the fixed side's factors."""
    rank, scratch = fixed.size - 2, scratch_for(fixed)
    products, total = np.empty((len(rows.starts) - 1, rank), np.float32), scratch.gram[0]
    for entity in range(len(products)):
        end = rows.starts[entity + 1]
        for first in range(rows.starts[entity], end, BLOCK_ROWS):
            count = list_ratings(rows, first, min(first + BLOCK_ROWS, end), fixed, scratch)
            _add_residuals(count, biases[entity], fixed, scratch)
        for column in range(rank):
            products[entity, column] = total[column]
        total[:] = 0
    return products


@inner
def _add_residuals(count: int, bias: float, fixed: Counterparts, scratch: Scratch) -> None:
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
