"""The ALS report's experiment: the plain model's cost, sweep by sweep, for several λ."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
from threadpoolctl import threadpool_limits

from foldin.als.matrix import halves
from foldin.als.sweeps import Fit, start, sweep
from foldin.arrays import Bools
from foldin.parts import LOCAL
from foldin.solver.problem import Units
from foldin_evaluate.results import Cell, Section, Table
from foldin_evaluate.study import Report, Study, error

TITLE = "Convergence of plain ALS"
_REGULARIZATIONS = 0.05, 0.65, 3.0, 10.0, 30.0  # the first two are the ends of the report's range
_TOLERANCE = 1e-3
_MOST_SWEEPS = 100
_SHOWN_SWEEPS = 1, 2, 3, 4, 6, 8, 11, 15, 20, 30, 40, 60, 80, 100
_PAIRS_AT_ONCE = 1 << 16


class Run(NamedTuple):
    costs: list[float]
    held_rmse: float


def run(study: Study, report: Report) -> Section:
    known = study.random().random(len(study.ratings)) < 0.9
    runs = {}
    for regularization in _REGULARIZATIONS:
        report(f"λ = {regularization:g}")
        with threadpool_limits(1, user_api="blas"):
            runs[regularization] = until_level(study, known, regularization)
    default = error(study.train(study.ratings[known]), study.ratings[~known])
    best = min(runs, key=lambda regularization: runs[regularization].held_rmse)

    def by_sweep(series: list[list[float]], first: int) -> list[list[Cell]]:
        shown = (n for n in _SHOWN_SWEEPS if first <= n < first + max(map(len, series)))
        return [[n, *(s[n - first] if n - first < len(s) else None for s in series)] for n in shown]

    headers = ["Sweep", *(f"λ = {regularization:g}" for regularization in runs)]
    costs = [costs for costs, _ in runs.values()]
    falls = [(-np.diff(series)).tolist() for series in costs]
    totals: list[list[Cell]] = [
        [r, len(costs), round(costs[-1]), rmse] for r, (costs, rmse) in runs.items()
    ]
    return Section(
        TITLE,
        f"The plain model does best at λ = {best:g}: it stops after {len(runs[best].costs)} "
        f"sweeps with a hold-out RMSE of {runs[best].held_rmse:.4f}. The default model, untuned, "
        f"has {default:.4f}.",
        "The cost is the squared error on a random 90% of the ratings plus λ times the squared "
        f"norms of all vectors. A run stops when a sweep lowers it by less than {_TOLERANCE:.1%}, "
        f"or after {_MOST_SWEEPS} sweeps. RMSE is on the other 10%.",
        [
            Table("At the stop", ["λ", "Sweeps", "Cost", "Hold-out RMSE"], totals),
            Table("Cost", headers, by_sweep(costs, 1), "Cost", ",.0f", "log both"),
            Table(
                "Fall in cost per sweep", headers, by_sweep(falls, 2), "Fall", ",.1f", "log both"
            ),
        ],
    )


def until_level(study: Study, known: Bools, regularization: float) -> Run:
    recipe = study.recipe.changed(plain=True, regularization=regularization)
    users, items, values = study.codes("user"), study.codes("item"), study.ratings.values
    shape = study.summary.users, study.summary.items
    matrix = scipy.sparse.csr_array((values[known], (users[known], items[known])), shape)
    both = halves(LOCAL.holding(matrix), np.bincount(items), recipe.rank)

    def squared_error(fit: Fit, wanted: Bools, bounds: tuple[float, float]) -> float:
        rows = np.flatnonzero(wanted)
        return sum(
            float(np.sum((fit.predict(users[at], items[at]).clip(*bounds) - values[at]) ** 2))
            for at in np.array_split(rows, len(rows) // _PAIRS_AT_ONCE + 1)
        )

    fit, costs = start(*both, recipe, Units(0.0, 1.0, biased=False)), list[float]()
    while len(costs) < _MOST_SWEEPS:
        fit = sweep(fit, *both)
        sides = zip((fit.users, fit.items), both, strict=True)
        norms = sum(float(np.sum(side.means[:-1][half.counts > 0] ** 2)) for side, half in sides)
        costs.append(squared_error(fit, known, (-np.inf, np.inf)) + regularization * norms)
        if len(costs) > 1 and costs[-2] - costs[-1] < _TOLERANCE * costs[-2]:
            break
    held = squared_error(fit, ~known, (values.min(), values.max()))
    return Run(costs, float(held / np.count_nonzero(~known)) ** 0.5)
