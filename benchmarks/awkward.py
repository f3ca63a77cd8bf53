"""Ratings that trip up factorization, and the baseline that it must still match."""

from collections.abc import Callable

import numpy as np

from foldin.ids import Ids
from foldin.ratings import Ratings
from foldin.sharding import numbered

Split = tuple[Ratings, Ratings]


def _revalued(split: Split, change: Callable[[np.ndarray], np.ndarray]) -> Split:
    known, held = (Ratings(part.users, part.items, change(part.values)) for part in split)
    return known, held


def _most_rated(column: Ids, n: int) -> np.ndarray:
    return np.argsort(-np.bincount(column.codes), kind="stable")[:n]


def _twenty(known: Ratings, held: Ratings, random: np.random.Generator) -> Split:
    """From six active users and ten well-known items, so that they overlap."""
    users, items = (
        np.isin(column.codes, random.choice(_most_rated(column, 30), n, replace=False))
        for column, n in ((known.users, 6), (known.items, 10))
    )
    rows = random.permutation(np.flatnonzero(users & items))
    return (known[rows[:20]], known[rows[20:]]) if len(rows) > 25 else _twenty(known, held, random)


def _one_item(known: Ratings, held: Ratings, random: np.random.Generator) -> Split:
    item = random.choice(_most_rated(known.items, 30))
    rows = random.permutation(np.flatnonzero(known.items.codes == item))[:1000]
    return known[rows[::2]], known[rows[1::2]]


AWKWARD: dict[str, Callable[[Ratings, Ratings, np.random.Generator], Split]] = {
    "20 ratings": _twenty,
    "constant": lambda known, held, _: _revalued((known, held), lambda v: np.full_like(v, 3)),
    "one item": _one_item,
    "0 or 1": lambda known, held, _: _revalued((known, held), lambda v: v > known.values.mean()),
    "0 to 100": lambda known, held, _: _revalued(
        (known, held), lambda v: 100 * (v - known.values.min()) / np.ptp(known.values)
    ),
}


def biases_alone(known: Ratings, held: Ratings) -> np.ndarray:
    """The mean plus damped means of the items and the users, fitted in turns."""
    both, mean = Ratings.joined([known, held]), known.values.mean(dtype=float)
    codes = [numbered(column)[1] for column in (both.items, both.users)]
    is_known, biases = np.arange(len(both)) < len(known), np.zeros((2, len(both)))
    for side in [0, 1] * 5:
        sums = np.bincount(codes[side], is_known * (both.values - mean - biases[1 - side]))
        biases[side] = (sums / (np.bincount(codes[side], is_known) + 5))[codes[side]]
    predicted = mean + biases.sum(axis=0)[~is_known]
    return predicted.clip(known.values.min(), known.values.max())
