"""Ratings in time order, each predicted before it is learned: how often to retrain."""

import math
from itertools import pairwise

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


def replay(model: Model, arriving: Ratings, batch: int) -> Floats:
    """A prediction for each rating, from before its batch is folded in."""
    predictions = []
    for at in range(0, len(arriving), batch):
        arrived = arriving[at : at + batch]
        predictions.append(model.predict(arrived.users, arrived.items))
        model = model.fold_in(arrived)
    return np.concatenate(predictions)


def retrains_among(batch_starts: range, retrain_after: float) -> list[int]:
    trained = [batch_starts.start]
    for at in batch_starts:
        if at - trained[-1] >= retrain_after * trained[-1]:
            trained.append(at)
    return trained[1:]


def run(study: Study, report: Report) -> Section:
    if (study.ratings.times == NO_TIME).all():
        return Section(TITLE, "Not run: the ratings have no times.")
    ordered = study.in_time_order()
    start = int(len(ordered) * _TRAINED_SHARE)
    later, batch = ordered[start:], max(10, (len(ordered) - start) // _MOST_BATCHES)

    first = study.train(ordered[:start])
    runs = {"Frozen": (first.predict(later.users, later.items), 0)}
    folded = replay(first, later, batch)  # as with every schedule, until its first retrain
    names = {math.inf: "Fold-in"} | {
        share: f"Fold-in, retrain after {share:.0%}" for share in _THRESHOLDS
    }
    for share, name in names.items():
        report(name)
        retrains = retrains_among(range(start, len(ordered), batch), share)
        predicted = folded.copy()
        for at, end in pairwise([*retrains, len(ordered)]):
            model = study.train(ordered[:at])
            predicted[at - start : end - start] = replay(model, ordered[at:end], batch)
        runs[name] = predicted, len(retrains)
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
