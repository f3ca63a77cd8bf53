"""From published vectors to predicted ratings and to lists of items."""

import msgspec
import numpy as np

from foldin.arrays import Bools, Floats, Int32s, Int64s


class Ranking(msgspec.Struct, frozen=True):
    """`score = user·item + item_bias * item[-1] + log_ratings * ln(1 + the item's ratings)`.

    The predicted rating alone favours obscure items that their few raters loved. So lists lean
    towards items that many have rated, and count what all think of an item at half its weight.
    """

    item_bias: float
    log_ratings: float

    @classmethod
    def of(cls, popularity: float, rating_deviation: float) -> "Ranking":
        """At a popularity of 0, the score is the predicted rating."""
        return cls(0.0 - min(0.5, 2 * popularity), popularity * rating_deviation)

    def boosts(self, items: Floats, counts: Int32s) -> Floats:
        """The part of each item's score that is the same for every user."""
        boosts = self.item_bias * items[:, -1] + self.log_ratings * np.log1p(counts)
        return np.asarray(boosts, np.float32)


def predicted_ratings(users: Floats, items: Floats, rating_range: tuple[float, float]) -> Floats:
    """Row by row."""
    predicted: Floats = np.einsum("ij,ij->i", users, items).clip(*rating_range)
    return predicted


def best_items(scores: Floats, allowed: Bools, n: int) -> Int64s:
    """The rows of the `n` allowed items with the highest scores, best first."""
    rows = np.flatnonzero(allowed)
    if n < len(rows):
        rows = rows[np.argpartition(-scores[rows], n)[:n]]
    return rows[np.lexsort((rows, -scores[rows]))]
