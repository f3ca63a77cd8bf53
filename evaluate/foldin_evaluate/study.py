"""The ratings under study, and the ways to split them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from foldin.arrays import Floats, Int32s
from foldin.errors import InputError
from foldin.events import FILE_START
from foldin.fold.state import State
from foldin.grouping import last_words
from foldin.ids import Ids, Kind
from foldin.model import Model
from foldin.ratings import Ratings
from foldin.recipe import Recipe
from foldin.scale import check_scale, plausible_scale
from foldin.sharding import numbered
from foldin.training import snapshot_of
from foldin_evaluate.results import Summary

Report = Callable[[str], object]
FEWEST_PER_ID = 20  # the paper's T
KNOWN_PER_ID = 10  # the paper's N_inc
_FEWEST_RATINGS = 1000
_REGULARIZATIONS = 0.1, 0.3, 1.0, 3.0, 10.0, 30.0


class Arrivals(NamedTuple):
    """The paper's protocol: a fifth of the users or items are new."""

    old: Ratings
    known: Ratings
    held: Ratings


@dataclass(frozen=True)
class Study:
    ratings: Ratings  # in the order of the files, each pair once and each name once
    recipe: Recipe

    @classmethod
    def of(cls, ratings: Ratings, recipe: Recipe) -> "Study":
        """A pair rated twice could end up on both sides of a split, so its last rating stands."""
        check_scale(ratings.values, recipe.scale or plausible_scale(ratings.values))
        events = ratings.stamped(FILE_START)
        (user_ids, users), (item_ids, items) = numbered(events.users), numbered(events.items)
        history = last_words(users, items, events.values, events.times, events.origins)
        rows = np.sort(events.origins.searchsorted(history.origins))
        if len(rows) < _FEWEST_RATINGS:
            raise InputError(
                f"evaluating needs at least {_FEWEST_RATINGS:,} ratings, not {len(rows)}"
            )
        ratings = ratings[rows]
        ratings.users, ratings.items = Ids(user_ids, users[rows]), Ids(item_ids, items[rows])
        # Every model gets the whole scale, or a part of the ratings could refuse the rest.
        low, high = float(ratings.values.min()), float(ratings.values.max())
        if low == high:
            raise InputError(f"every rating is {low:g}, so there is nothing to predict")
        return cls(ratings, recipe.changed(scale=recipe.scale or (low, high)))

    @property
    def summary(self) -> Summary:
        return Summary(
            len(self.ratings), len(self.ratings.users.names), len(self.ratings.items.names)
        )

    def codes(self, kind: Kind) -> Int32s:
        return (self.ratings.users if kind == "user" else self.ratings.items).codes

    def state(self, ratings: Ratings, **changes: Any) -> State:
        return State.of(snapshot_of(ratings, self.recipe.changed(**changes)))

    def train(self, ratings: Ratings, **changes: Any) -> Model:
        return Model(self.state(ratings, **changes))

    def random(self, draw: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.recipe.seed, draw])

    def split(self, *shares: float) -> list[Ratings]:
        """Random parts with these shares, and one with the rest."""
        part = np.searchsorted(np.cumsum(shares), self.random().random(len(self.ratings)))
        return [self.ratings[part == number] for number in range(len(shares) + 1)]

    def in_time_order(self) -> Ratings:
        return self.ratings[np.argsort(self.ratings.times, kind="stable")]

    def arrivals(self, kind: Kind, known: int = KNOWN_PER_ID, draw: int = 0) -> Arrivals | None:
        """Whatever `known` is, a draw holds out the same ratings or fewer. None: too few ids."""
        codes, random = self.codes(kind), self.random(draw)
        counts = np.bincount(codes)
        kept = np.flatnonzero(counts >= FEWEST_PER_ID)
        if len(kept) < 10:
            return None
        new = np.zeros(len(counts), bool)
        new[random.choice(kept, len(kept) // 5, replace=False)] = True
        rows = random.permutation(np.flatnonzero(new[codes]))
        rows = rows[np.argsort(codes[rows], kind="stable")]
        place = np.arange(len(rows)) - np.searchsorted(codes[rows], codes[rows])
        old = (counts >= FEWEST_PER_ID)[codes] & ~new[codes]
        return Arrivals(
            *(self.ratings[part] for part in (old, rows[place < known], rows[place >= known]))
        )

    @cached_property
    def plain(self) -> dict[str, Any]:
        """The papers' model, with the λ that suits new users best on a draw of its own."""
        if self.recipe.regularization:
            return {"plain": True, "sweeps": 10}
        rest, held = self.split(0.9)
        old, known, held = self.arrivals("user", draw=99) or Arrivals(rest, rest[:0], held)
        choices = [{"plain": True, "sweeps": 10, "regularization": r} for r in _REGULARIZATIONS]
        return min(choices, key=lambda plain: error(self.train(old, **plain).fold_in(known), held))


def rmse(predicted: Floats, actual: Ratings) -> float:
    return float(np.sqrt(np.mean(np.square(predicted - actual.values, dtype=np.float64))))


def error(model: Model, actual: Ratings) -> float:
    return rmse(model.predict(actual.users, actual.items), actual)


def mean_rmse(predicted: Floats, actual: Ratings, kind: Kind) -> float:
    """The RMSE of each user or item, averaged, so that the busiest do not decide it."""
    _, codes = numbered(actual.users if kind == "user" else actual.items)
    squares = np.bincount(codes, np.square(predicted - actual.values))
    return float(np.sqrt(squares / np.bincount(codes)).mean())
