"""From sums to signals, and from signals to a verdict with its reason."""

from collections.abc import Callable
from typing import Literal, NamedTuple, get_args

import msgspec
import numpy as np

from foldin.arrays import Doubles
from foldin.drift import sums as columns
from foldin.drift.sums import LEVEL, TIER, WARM
from foldin.snapshot import Facts

Level = Literal["too_little_data", "healthy", "warning", "drift"]
LEVELS: tuple[Level, ...] = get_args(Level)
_FEWEST_RATINGS, _FEWEST_GROUPS = 500, 5
_STANDARD_ERRORS = 3.0


class Rule(NamedTuple):
    warning: float
    drift: float | None
    either_way: bool = False


RULES = {
    "new_items": Rule(0.15, 0.3),  # their share of the ratings
    "bias": Rule(0.15, 0.25, either_way=True),  # of the snapshot, in standard deviations
    "error": Rule(0.1, 0.2),  # the live RMSE's excess over that at training
    # The share of the ratings that would have to move to match the snapshot's.
    "ratings": Rule(0.2, None),
    "popularity": Rule(0.3, None),
}


class Signal(msgspec.Struct, frozen=True):
    value: float
    standard_error: float
    level: Level


class Verdict(msgspec.Struct, frozen=True):
    level: Level
    reason: str
    signals: dict[str, Signal] = {}


def judge(sums: Doubles, facts: Facts) -> Verdict:
    signals = {
        name: _signal(RULES[name], sums, figure, weights)
        for name, (figure, weights) in _figures(sums, facts).items()
        if _is_enough(weights)
    }
    ratings = round(columns.counts(sums).sum())
    if not signals:
        reason = f"The last {ratings:,} ratings come from too few users."
        if ratings < _FEWEST_RATINGS:
            reason = f"It takes {_FEWEST_RATINGS} ratings under this model, and has {ratings}."
        return Verdict("too_little_data", reason)
    name, worst = max(signals.items(), key=lambda found: LEVELS.index(found[1].level))
    if worst.level == "healthy":
        reason = (
            f"Nothing in the last {ratings:,} ratings sets them clearly apart from the snapshot's."
        )
    else:
        reason = f"In the last {ratings:,} ratings, {_explained(name, worst.value, facts)}."
    return Verdict(worst.level, reason, signals)


Figure = Callable[[Doubles], Doubles]
"""Of sums in the last axis."""


def _figures(sums: Doubles, facts: Facts) -> dict[str, tuple[Figure, Doubles]]:
    """Each with how many ratings of each group it rests on."""
    reference, unseen = facts.reference, facts.unseen_rmse

    def every(own: Doubles) -> Doubles:
        return np.asarray(columns.counts(own).sum(-1))

    def on_known_items(own: Doubles) -> Doubles:
        return np.asarray(columns.counts(own)[..., ::2].sum(-1))

    def bias(own: Doubles) -> Doubles:
        errors = columns.frozen_errors(own)[..., ::2, 0].sum(-1)
        return np.asarray(errors / on_known_items(own) / facts.rating_deviation)

    def error(own: Doubles) -> Doubles:
        # Where a model is all but exact, any error would be a large multiple.
        usual, rmse = unseen or 0, np.sqrt(np.abs(own[..., WARM + 1] / own[..., WARM]))
        return np.asarray((rmse - usual) / max(usual, facts.rating_deviation / 4))

    def distance(first: int, shares: list[float]) -> Figure:
        def figure(own: Doubles) -> Doubles:
            found = own[..., first : first + len(shares)]
            return np.asarray(np.abs(found / found.sum(-1, keepdims=True) - shares).sum(-1) / 2)

        return figure

    return {
        "new_items": (lambda own: 1 - on_known_items(own) / every(own), every(sums)),
        "bias": (bias, on_known_items(sums)),
        "error": (error, sums[:, WARM] * (unseen is not None)),
        "ratings": (distance(LEVEL, reference.level_shares), every(sums) * bool(reference.levels)),
        "popularity": (
            distance(TIER, reference.tier_shares),
            on_known_items(sums) * bool(reference.levels),
        ),
    }


def _is_enough(weights: Doubles) -> bool:
    """Uneven groups count for fewer."""
    total = weights.sum()
    return bool(total >= _FEWEST_RATINGS and total**2 >= _FEWEST_GROUPS * (weights @ weights))


def _signal(rule: Rule, sums: Doubles, figure: Figure, weights: Doubles) -> Signal:
    """The standard error is the jackknife's: how the figure moves without each group."""
    total = sums.sum(axis=0)
    value, without = float(figure(total)), figure(total - sums[weights > 0])
    error = float(without.std() * (len(without) - 1) ** 0.5)
    size = abs(value) if rule.either_way else value
    level: Level = "healthy"
    if size >= rule.warning and size - _STANDARD_ERRORS * error > 0:
        level = "drift" if rule.drift and size >= rule.drift else "warning"
    return Signal(value, error, level)


def _explained(name: str, value: float, facts: Facts) -> str:
    points, way = abs(value) * facts.rating_deviation, "higher" if value > 0 else "lower"
    return {
        "new_items": f"{value:.0%} are of items that the model was not trained on",
        "bias": f"users rate {points:.2g} points {way} than the snapshot predicts",
        "error": f"the live model's error is {value:.0%} above that at training",
        "ratings": f"the spread of values differs from the snapshot's by {value:.0%}",
        "popularity": f"{value:.0%} of the attention has moved between popular and obscure items",
    }[name]
