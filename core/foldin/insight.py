"""One user's equations, written out: how sure a prediction is, and which ratings it is owed to."""

from typing import NamedTuple

import numpy as np

from foldin.arrays import Doubles, Floats, Int32s, Int64s
from foldin.fold.table import FoldedTable
from foldin.ranking import predicted_ratings

_NINETY_PERCENT = 1.6449  # standard deviations to each side


class Predictions(NamedTuple):
    """With intervals that should hold nine ratings in ten."""

    ratings: Floats
    lows: Floats
    highs: Floats


class Insight:
    def __init__(self, table: FoldedTable, user: Int32s) -> None:
        """`user` is one row."""
        self._table, self._snapshot = table, table.state.snapshot
        history = table.ratings_of(user)
        history = history.where(~np.isnan(history.values))
        self.items: Int32s = history.others
        self.values: Floats = history.values
        self.times: Int64s = history.times
        self._vector = table.entries("user", user).vectors
        self._rows, doubts = self._equations(self.items)
        matrix = self._rows.T @ self._rows + np.diag(doubts.sum(axis=0))
        self._inverse = np.linalg.inv(matrix + self._snapshot.problems["user"].penalty.precision)

    def predict(self, items: Int32s) -> Predictions:
        """The noise, plus what is unsure about the user, plus what is unsure about the item."""
        facts, side = self._snapshot.facts, self._snapshot.sides["item"]
        rows, _ = self._equations(items)
        taste = np.append(self._vector[0, :-2] ** 2 / facts.units.deviation, 1)
        about_item = side.factors.variances[self._known(items)] @ taste
        variances = facts.noise * (1 + ((rows @ self._inverse) * rows).sum(axis=1)) + about_item
        spread = facts.units.deviation * np.sqrt(variances)
        if not facts.units.biased:  # the plain model learns no noise
            spread[:] = facts.validation_rmse or facts.rating_deviation
        ratings, margins = self._predicted(items), _NINETY_PERCENT * spread
        ends = (np.clip(ratings + way * margins, *facts.rating_range) for way in (-1, 1))
        return Predictions(ratings, *(end.astype(np.float32) for end in ends))

    def contributions(self, item: Int32s) -> Doubles:
        """What each rating adds to the prediction for one item. The solution is linear in them."""
        units, vectors = self._snapshot.facts.units, self._table.entries("item", item).vectors
        asked = np.append(vectors[0, :-2] / units.deviation**0.5, units.biased)
        return np.asarray(self._rows @ (self._inverse @ asked) * self._beyond_the_usual())

    def surprises(self) -> Doubles:
        """Each rating less what the user's other ratings would have predicted."""
        leverage = ((self._rows @ self._inverse) * self._rows).sum(axis=1)
        predicted = self._snapshot.vectors["item"][self._known(self.items)] @ self._vector[0]
        return np.asarray((self.values - predicted) / (1 - leverage))

    def _beyond_the_usual(self) -> Floats:
        """Each rating less what a user without ratings would be expected to give."""
        vectors = self._snapshot.vectors
        return np.asarray(
            self.values - vectors["item"][self._known(self.items)] @ vectors["user"][-1]
        )

    def _predicted(self, items: Int32s) -> Floats:
        vectors = self._table.entries("item", items).vectors
        user = np.broadcast_to(self._vector, vectors.shape)
        return predicted_ratings(user, vectors, self._table.rating_range)

    def _equations(self, items: Int32s) -> tuple[Doubles, Doubles]:
        """The rows that these items give a user's equations, and their variances."""
        factors, known = self._snapshot.sides["item"].factors, self._known(items)
        rows, doubts = (own[known].astype(np.float64) for own in (factors.means, factors.variances))
        rows[:, -1], doubts[:, -1] = self._snapshot.facts.units.biased, 0
        return rows, doubts

    def _known(self, items: Int32s) -> Int32s:
        return self._table.state.sides["item"].base_rows(items)
