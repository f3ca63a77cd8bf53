"""The solver's useful multiply-adds, as a share of the most that this machine can do."""

from functools import partial

import numba
import numpy as np
import scipy.sparse

from benchmarks.common import as_matrix, seconds, trained_and_later
from benchmarks.results import publish
from foldin.als.matrix import Fixed, halves
from foldin.compiled import in_parallel, thread_count
from foldin.parts import LOCAL
from foldin.solver.lanes import LANES, load, splat, store
from foldin.solver.problem import Penalty, Prior, Units

RANKS, STEPS, CHAINS = (8, 32, 50, 128), 100_000_000, 10


@numba.njit(nogil=True)
def spin(numbers: np.ndarray) -> None:
    """Enough independent chains to fill both multiply-add units."""
    x, y = load(numbers, 0), load(numbers, LANES)
    a, b, c, d, e = splat(0), splat(1), splat(2), splat(3), splat(4)
    f, g, h, i, j = splat(5), splat(6), splat(7), splat(8), splat(9)
    for _ in range(STEPS):
        a, b, c, d, e = a * x + y, b * x + y, c * x + y, d * x + y, e * x + y
        f, g, h, i, j = f * x + y, g * x + y, h * x + y, i * x + y, j * x + y
    store(numbers, 2 * LANES, a + b + c + d + e + f + g + h + i + j)


def main() -> None:
    arrays = [np.full(3 * LANES, 0.5, np.float32) for _ in range(thread_count())]
    spun = min(seconds(lambda: in_parallel(spin, arrays)) for _ in range(4))
    peak, (known, _) = len(arrays) * STEPS * CHAINS * LANES / spun, trained_and_later(0)
    matrix, rows = scipy.sparse.csr_array(as_matrix(known, known)), []
    for rank in RANKS:
        both = halves(LOCAL.holding(matrix), np.diff(matrix.tocsc().indptr), rank)
        size, taken = rank + 2, 0.0
        solve = Penalty.of(Prior(np.zeros(rank + 1), np.eye(rank + 1)), 0.5).solve
        for half, others in zip(both, reversed(matrix.shape), strict=True):
            means = np.random.default_rng(0).normal(0, 0.1, (others + 1, rank + 1))
            fixed = Fixed(means.astype("f4"), np.square(means, dtype="f4"), Units(3.5, 1.0, True))
            taken += min(seconds(partial(half.run, solve, fixed)) for _ in range(3))
        useful = 2 * len(known) * size * (size + 1) / 2 + sum(matrix.shape) * size**3 / 6
        rows.append(
            [rank, f"{taken:.2f}", f"{useful / taken / 1e9:.0f}", f"{useful / taken / peak:.0%}"]
        )
    share = f"Share of the peak of {peak / 1e9:.0f}"
    publish("solver", ["Rank", "Seconds a sweep", "Billion multiply-adds a second", share], rows)


if __name__ == "__main__":
    main()
