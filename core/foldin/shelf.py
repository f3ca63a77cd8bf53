"""The exact best items for a user, without scoring most of them.

An item's score is the user's level, plus the item's base, plus the dot product of their tastes.
That is at most the product of their lengths, so items are shelved by how high they could score for
a typical user, and whole blocks that cannot reach the list are passed over.
"""

from typing import NamedTuple

import numpy as np

from foldin.arrays import Floats, Int32s, Int64s
from foldin.compiled import compiled, inner, reordering

_BLOCK = 32
_SLACK = 1.0001  # for rounding
NOBODY = -1


class Shelf(NamedTuple):
    rows: Int32s
    tastes: Floats
    bases: Floats
    lengths: Floats
    peaks: Floats  # of each block: its highest base, reach for a typical user, and length
    typical: float

    @classmethod
    def of(cls, rows: Int32s, vectors: Floats, boosts: Floats, typical: float) -> "Shelf":
        """`typical` is a length of users' tastes. It decides only how fast a search is."""
        tastes, bases = vectors[:, :-2], vectors[:, -1] + boosts
        lengths = np.sqrt(np.einsum("ij,ij->i", tastes, tastes)) * np.float32(_SLACK)
        reach = bases + np.float32(typical) * lengths
        order = np.argsort(-reach)
        figures = np.column_stack([bases, reach, lengths])[order]
        peaks = (
            np.maximum.reduceat(figures, np.arange(0, len(rows), _BLOCK)) if len(rows) else figures
        )
        tastes = np.ascontiguousarray(tastes[order])
        return cls(rows[order], tastes, bases[order], lengths[order], peaks, float(typical))


class Catalogue(NamedTuple):
    """Few items change between snapshots, so those get a shelf of their own."""

    main: Shelf
    outdated: Int32s  # rows, in order, that the main shelf no longer speaks for
    changed: Shelf

    def best(self, users: Floats, starts: Int64s, barred: Int32s, n: int) -> tuple[Int32s, Floats]:
        """Rows and scores, best first, then NOBODY. Each user's barred rows are in order."""
        return _best(*self.main, *self.changed, self.outdated, users, starts, barred, n)


@compiled
def _best(
    rows: Int32s,
    tastes: Floats,
    bases: Floats,
    lengths: Floats,
    peaks: Floats,
    typical: float,
    new_rows: Int32s,
    new_tastes: Floats,
    new_bases: Floats,
    new_lengths: Floats,
    new_peaks: Floats,
    new_typical: float,
    outdated: Int32s,
    users: Floats,
    starts: Int64s,
    barred: Int32s,
    n: int,
) -> tuple[Int32s, Floats]:
    """The shelves come field by field, because numba is slow to take a named tuple."""
    main = Shelf(rows, tastes, bases, lengths, peaks, typical)
    changed = Shelf(new_rows, new_tastes, new_bases, new_lengths, new_peaks, new_typical)
    best = np.full((len(users), n), NOBODY, np.int32)
    scores = np.full((len(users), n), -np.inf, np.float32)
    for user in range(len(users) if n else 0):
        taste, own = users[user, :-2].copy(), barred[starts[user] : starts[user + 1]]
        _search(main, taste, own, outdated, best[user], scores[user])
        _search(changed, taste, own, outdated[:0], best[user], scores[user])
        scores[user] += users[user, -2]
    return best, scores


@inner
def _search(
    shelf: Shelf, taste: Floats, barred: Int32s, outdated: Int32s, best: Int32s, scores: Floats
) -> None:
    length = np.sqrt(dot(taste, taste))
    share, beyond = min(length / shelf.typical, 1), max(length - shelf.typical, 0)
    for block in range(len(shelf.peaks)):
        # A block's reach is convex in the user's length, so it lies under this line.
        base, reach, longest = shelf.peaks[block, 0], shelf.peaks[block, 1], shelf.peaks[block, 2]
        if base + share * (reach - base) + beyond * longest < scores[-1]:
            continue
        for at in range(block * _BLOCK, min((block + 1) * _BLOCK, len(shelf.rows))):
            if shelf.bases[at] + length * shelf.lengths[at] < scores[-1]:
                continue
            row, score = shelf.rows[at], shelf.bases[at] + dot(taste, shelf.tastes[at])
            if score >= scores[-1] and not (_has(barred, row) or _has(outdated, row)):
                _enter(row, score, best, scores)


@reordering
def dot(one: Floats, other: Floats) -> np.float32:
    total = np.float32(0)
    for at in range(len(one)):
        total += one[at] * other[at]
    return total


@inner
def _has(ascending: Int32s, row: int) -> bool:
    at = np.searchsorted(ascending, row)
    return bool(at < len(ascending) and ascending[at] == row)


@inner
def _enter(row: int, score: float, best: Int32s, scores: Floats) -> None:
    """Of equal scores, the lower row comes first."""
    place = len(best)
    while place and (score, -row) > (scores[place - 1], -best[place - 1]):
        if place < len(best):
            best[place], scores[place] = best[place - 1], scores[place - 1]
        place -= 1
    if place < len(best):
        best[place], scores[place] = row, score
