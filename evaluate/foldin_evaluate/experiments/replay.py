"""Ratings in time order, each predicted before it is learned: how often to retrain."""

import math
from collections.abc import Callable

import numpy as np

from foldin.arrays import Floats
from foldin.model import Model
from foldin.ratings import Ratings
from foldin.times import NO_TIME
from foldin_evaluate.results import Cell, Section, Table
from foldin_evaluate.study import Report, Study, rmse

TITLE = "Replay in time order"
_TRAINED_SHARE = 0.8
_THRESHOLDS = 0.1, 0.05, 0.02, 0.01
_TOLERATED_LOSS = 0.0025
_MOST_BATCHES = 2000
_STRETCHES = 10


def replay(
    ordered: Ratings,
    start: int,
    batch: int,
    train: Callable[[Ratings], Model],
    retrain_after: float,
) -> tuple[Floats, int]:
    """A prediction for each rating from `start` on, and the number of retrains."""
    model, trained, retrains, predictions = train(ordered[:start]), start, 0, []
    for at in range(start, len(ordered), batch):
        if at - trained >= retrain_after * trained:
            model, trained, retrains = train(ordered[:at]), at, retrains + 1
        arrived = ordered[at : at + batch]
        predictions.append(model.predict(arrived.users, arrived.items))
        model = model.fold_in(arrived)
    return np.concatenate(predictions), retrains


def run(study: Study, report: Report) -> Section:
    if (study.ratings.times == NO_TIME).all():
        return Section(TITLE, "Not run: the ratings have no times.")
    ordered = study.in_time_order()
    start = int(len(ordered) * _TRAINED_SHARE)
    later, batch = ordered[start:], max(10, (len(ordered) - start) // _MOST_BATCHES)

    runs = {"Frozen": (study.train(ordered[:start]).predict(later.users, later.items), 0)}
    names = {math.inf: "Fold-in"} | {
        share: f"Fold-in, retrain after {share:.0%}" for share in _THRESHOLDS
    }
    for share, name in names.items():
        report(name)
        runs[name] = replay(ordered, start, batch, study.train, share)
    errors = {name: rmse(predicted, later) for name, (predicted, _) in runs.items()}
    best = min(errors[name] for name in names.values())
    enough = next(
        share for share, name in names.items() if errors[name] <= best * (1 + _TOLERATED_LOSS)
    )
    advised = min(enough, round(len(later) / start, 2))

    drawn = ["Frozen", "Fold-in", names[min(enough, _THRESHOLDS[0])]]
    over_time: list[list[Cell]] = [
        [int(rows[-1]) + 1, *(rmse(runs[name][0][rows], later[rows]) for name in drawn)]
        for rows in np.array_split(np.arange(len(later)), _STRETCHES)
    ]
    totals: list[list[Cell]] = [[name, runs[name][1], errors[name]] for name in runs]
    advice = (
        f"Retraining after every {advised:.0%} of new ratings gives {errors[names[enough]]:.4f}, "
        f"within {_TOLERATED_LOSS:.2%} of the best schedule tried."
        if enough < math.inf
        else f"Retraining gains under {_TOLERATED_LOSS:.2%} up to {advised:.0%} of new ratings, "
        "which is as far as the replay goes."
    )
    return Section(
        TITLE,
        f"Fold-in takes RMSE from {errors['Frozen']:.4f} to {errors['Fold-in']:.4f}. {advice}",
        f"The oldest {_TRAINED_SHARE:.0%} of the ratings are trained on. The rest arrive "
        f"{batch:,} at a time, and are predicted before they are learned. foldin retrain --if-due "
        "follows the setting.",
        [
            Table("Over the whole replay", ["Policy", "Retrains", "RMSE"], totals),
            Table(
                "By stretch of the replay", ["Ratings replayed", *drawn], over_time, plot="linear"
            ),
        ],
        f"retrain_after = {advised:g}",
    )
