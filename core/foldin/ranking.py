"""From vectors to predicted ratings and to lists of items."""

import numpy as np

from foldin.arrays import Bools, Floats, Int64s


def predicted_ratings(users: Floats, items: Floats, rating_range: tuple[float, float]) -> Floats:
    """Row by row."""
    predicted: Floats = np.einsum("ij,ij->i", users, items).clip(*rating_range)
    return predicted


def best_items(user: Floats, items: Floats, allowed: Bools, n: int) -> tuple[Int64s, Floats]:
    """Rows and scores of the `n` allowed items with the highest scores, best first."""
    rows = np.flatnonzero(allowed)
    scores = (items @ user)[rows]
    best = np.argpartition(-scores, n)[:n] if n < len(rows) else np.arange(len(rows))
    best = best[np.lexsort((best, -scores[best]))]
    return rows[best], scores[best]
