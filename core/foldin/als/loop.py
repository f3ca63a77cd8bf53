"""The sweep loop that every engine shares, and when it stops."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from foldin.als.matrix import Half
from foldin.als.sweeps import Fit, start, sweep, without_users
from foldin.drift.reference import SEGMENTS, Errors, Segment
from foldin.located import Located
from foldin.recipe import Recipe
from foldin.solver.problem import Units

_SWEEPS_UNVALIDATED = 10
_MOST_SWEEPS = 50
_LEAST_GAIN = 2e-4  # relative, per sweep
_SWEEPS_ON_ALL = 2


class Progress(NamedTuple):
    sweeps: int
    validation_rmse: float | None
    errors: dict[Segment, Errors] = {}  # noqa: RUF012


class Trial(NamedTuple):
    """`judge` sees a fit that lacks the held ratings. Unless it raises, they are then included."""

    held: Located
    judge: Callable[[Fit], object] = id


OnSweep = Callable[[Progress], object]


def factorize(
    users: Half, items: Half, recipe: Recipe, units: Units, trial: Trial, on_sweep: OnSweep
) -> tuple[Fit, Progress]:
    """Run the recipe's sweeps or, without a number, sweep until the held ratings stop gaining."""
    # Idle BLAS threads spin, which takes cores from the solver.
    with threadpool_limits(1, user_api="blas"):
        if trial.held.size:
            fit, progress = _sweep_without(trial.held, users, items, recipe, units, on_sweep)
            trial.judge(fit)
            remaining = _SWEEPS_ON_ALL
        else:
            fit, progress = start(users, items, recipe, units), Progress(0, None)
            remaining = recipe.sweeps or _SWEEPS_UNVALIDATED
        for _ in range(remaining):
            fit = without_users(fit)
            fit = sweep(fit, users, items)
            progress = progress._replace(sweeps=progress.sweeps + 1)
            on_sweep(progress)
    if not trial.held.size:
        trial.judge(fit)
    return fit, progress


def _sweep_without(
    held: Located, users: Half, items: Half, recipe: Recipe, units: Units, on_sweep: OnSweep
) -> tuple[Fit, Progress]:
    users, items = users.without(held), items.without(held.flipped())
    fit, best = start(users, items, recipe, units), np.inf
    for done in range(1, (recipe.sweeps or _MOST_SWEEPS) + 1):
        fit = without_users(fit)
        fit = sweep(fit, users, items)
        errors = fit.predict(held.owners, held.others) - held.values
        rmse = float(np.sqrt(np.mean(np.square(errors, dtype=np.float64))))
        on_sweep(progress := Progress(done, rmse))
        if not recipe.sweeps and rmse >= best * (1 - _LEAST_GAIN):
            break
        best = rmse
    users.blocks.release()
    items.blocks.release()
    return fit, progress._replace(errors=_by_segment(fit, held))


def _by_segment(fit: Fit, held: Located) -> dict[Segment, Errors]:
    """The same ratings four times: the average stands in for whoever is to be new."""
    average = np.full(held.size, -1, np.int32)
    pairs = product((held.owners, average), (held.others, average))
    errors = (Errors.of(held.values - fit.predict(*pair)) for pair in pairs)
    return dict(zip(SEGMENTS, errors, strict=True))
