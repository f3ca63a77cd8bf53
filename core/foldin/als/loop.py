"""The sweep loop that every engine shares, and when it stops."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from threadpoolctl import threadpool_limits

from foldin.als.matrix import Engine, halves
from foldin.als.sweeps import Fit, start, sweep
from foldin.arrays import Floats, Int64s
from foldin.recipe import Recipe
from foldin.solver.problem import Units

_HELD_OUT_SHARE = 0.05
_MOST_HELD_OUT = 100_000
_LEAST_HELD_OUT = 50
_SWEEPS_UNVALIDATED = 10
_MOST_SWEEPS = 50
_LEAST_GAIN = 2e-4  # relative, per sweep
_SWEEPS_ON_ALL = 2


class Progress(NamedTuple):
    sweeps: int
    validation_rmse: float | None


OnSweep = Callable[[Progress], object]


def factorize(
    by_user: "scipy.sparse.csr_array[Any]",
    recipe: Recipe,
    engine: Engine,
    on_sweep: OnSweep,
    trial: tuple[Int64s, Callable[[Fit], object]] | None = None,
) -> tuple[Fit, Progress]:
    """Run the recipe's sweeps or, without a number, sweep until held-out ratings stop gaining.

    A trial names ratings to hold out, and a judge of the fit that has not seen them.
    """
    units = _units(by_user.data, recipe)
    fit, progress = None, Progress(0, None)
    remaining = recipe.sweeps or _SWEEPS_UNVALIDATED
    held = trial[0] if trial else _to_validate_on(by_user.nnz, recipe)
    # Idle BLAS threads spin, which takes cores from the solver.
    with threadpool_limits(1, user_api="blas"):
        if len(held):
            fit, progress = _sweep_without(held, by_user, recipe, units, engine, on_sweep)
            remaining = _SWEEPS_ON_ALL
            if trial:
                trial[1](fit)
        users, items = halves(by_user, recipe.rank, engine)
        fit = fit or start(users, items, recipe, units)
        for _ in range(remaining):
            fit = sweep(fit, users, items)
            progress = progress._replace(sweeps=progress.sweeps + 1)
            on_sweep(progress)
    return fit, progress


def _to_validate_on(ratings: int, recipe: Recipe) -> Int64s:
    size = min(int(ratings * _HELD_OUT_SHARE), _MOST_HELD_OUT)
    if recipe.sweeps or size < _LEAST_HELD_OUT:
        size = 0
    return np.sort(np.random.default_rng(recipe.seed).choice(ratings, size, replace=False))


def _units(values: Floats, recipe: Recipe) -> Units:
    if recipe.plain:
        return Units(0.0, 1.0, biased=False)
    mean = float(values.mean(dtype=np.float64))
    return Units(mean, float(values.std(dtype=np.float64)) or 1.0, biased=True)


def _sweep_without(
    held: Int64s,
    by_user: "scipy.sparse.csr_array[Any]",
    recipe: Recipe,
    units: Units,
    engine: Engine,
    on_sweep: OnSweep,
) -> tuple[Fit, Progress]:
    held_users = (np.searchsorted(by_user.indptr, held, side="right") - 1).astype(np.int32)
    starts = (by_user.indptr - np.searchsorted(held, by_user.indptr)).astype(by_user.indptr.dtype)
    rest = (np.delete(by_user.data, held), np.delete(by_user.indices, held), starts)
    users, items = halves(scipy.sparse.csr_array(rest, by_user.shape), recipe.rank, engine)

    fit, best = start(users, items, recipe, units), np.inf
    for done in range(1, (recipe.sweeps or _MOST_SWEEPS) + 1):
        fit = sweep(fit, users, items)
        errors = fit.predict(held_users, by_user.indices[held]) - by_user.data[held]
        rmse = float(np.sqrt(np.mean(np.square(errors, dtype=np.float64))))
        on_sweep(progress := Progress(done, rmse))
        if not recipe.sweeps and rmse >= best * (1 - _LEAST_GAIN):
            break
        best = rmse
    return fit, progress
