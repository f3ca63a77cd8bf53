"""What has happened to one side since the snapshot, in immutable layers on top of it.

Each batch adds a layer. Layers of similar size are merged, so there are only about log(events).
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldin.arrays import Bools, Floats, Int32s, Int64s
from foldin.compiled import compiled
from foldin.history import NO_HISTORY, History, against, consult, holds_any, overlay
from foldin.located import Located
from foldin.snapshot import Side

_GROWTH = 4


class States(NamedTuple):
    """One row for each of some users or items."""

    vectors: Floats
    counts: Int32s
    changes: Int32s  # pairs whose rating is not what the snapshot has
    summaries: NDArray[np.object_]  # of a long history, its float64 sums and latest ratings


class Layer(NamedTuple):
    history: History
    states: States  # of the history's owners


class Verdicts(NamedTuple):
    """For each event: whether it is the last word, and its pair's rating then and now."""

    wins: Bools
    in_snapshot: Floats
    previous: Floats


class Layers(NamedTuple):
    base: Side
    base_vectors: Floats
    layers: tuple[Layer, ...] = ()

    def base_rows(self, rows: Int32s) -> Int32s:
        """Rows in the snapshot, where the average entity stands in for newcomers."""
        return np.minimum(rows, len(self.base.ids))

    def concerning(self, rows: Int32s) -> "Layers":
        """Without the layers that have nothing on these rows."""
        if not self.layers:
            return self
        layers = [layer for layer in self.layers if holds_any(layer.history.owners, rows)]
        return Layers(self.base, self.base_vectors, tuple(layers))

    def states(self, rows: Int32s) -> States:
        vectors = self.base_vectors.take(rows, 0, mode="clip")
        changes, summaries = np.zeros(len(rows), np.int32), np.empty(len(rows), object)
        states = States(vectors, self.base.counts.take(rows, mode="clip"), changes, summaries)
        for history, newer in self.layers:
            if len((found := _matches(history.owners, rows))[0]):
                for column, source in zip(states, newer, strict=True):
                    column[found[0]] = source.take(found[1], 0)
        return states

    def one(self, row: int) -> tuple[Floats, History]:
        """One vector, as a matrix, and one whole history: several times quicker than for many."""
        known, key = min(row, len(self.base.ids)), np.int32(row)
        vectors, whole = self.base_vectors[known : known + 1], _own(self.base.history, key)[1]
        for history, states in self.layers:
            at, own = _own(history, key)
            if own.size:
                vectors, whole = states.vectors[at : at + 1], overlay(whole, own, own.owners)
        return vectors, whole

    def histories(self, owners: Int32s, newest: History) -> History:
        """The whole history of each owner, with `newest` on top."""
        return overlay(self.base.history, self.since_snapshot(owners, newest), owners)

    def since_snapshot(self, owners: Int32s, newest: History) -> History:
        """The same from the layers alone. It may have other owners too."""
        for layer in reversed(self.layers):
            newest = overlay(layer.history, newest, owners)
        return newest

    def pairs_with(self, others: Int32s) -> Located:
        """From every layer, so a pair may come more than once."""
        every = self.base.history, *(layer.history for layer in self.layers)
        return Located.joined(
            [own.at(np.flatnonzero(np.isin(own.others, others))) for own in every]
        )

    def judge(self, events: History) -> Verdicts:
        wins, in_snapshot = against(self.base.history, events)
        previous = in_snapshot.copy() if self.layers else in_snapshot
        for layer in self.layers:
            consult(layer.history[:], events[:], previous, wins, False)
        return Verdicts(wins, in_snapshot, previous)

    def topped_with(self, layer: Layer) -> "Layers":
        below = list(self.layers)
        while below and below[-1].history.size < _GROWTH * layer.history.size:
            layer = _merged(below.pop(), layer)
        return Layers(self.base, self.base_vectors, (*below, layer))


def _merged(older: Layer, newer: Layer) -> Layer:
    owners, picks = _union(older.history.owners, newer.history.owners)
    both = map(np.concatenate, zip(older.states, newer.states, strict=True))
    states = States._make([column.take(picks, 0) for column in both])
    return Layer(overlay(older.history, newer.history, owners), states)


@compiled
def _union(older: Int32s, newer: Int32s) -> tuple[Int32s, Int64s]:
    """Of two ascending arrays, and where each is last found in the two joined."""
    union = np.empty(len(older) + len(newer), np.int32)
    picks, old, new, size = np.empty(len(union), np.int64), 0, 0, 0
    while old < len(older) or new < len(newer):
        if new == len(newer) or (old < len(older) and older[old] < newer[new]):
            union[size], picks[size] = older[old], old
            old += 1
        else:
            union[size], picks[size] = newer[new], len(older) + new
            old += old < len(older) and older[old] == newer[new]
            new += 1
        size += 1
    return union[:size], picks[:size]


@compiled
def _matches(ascending: Int32s, wanted: Int32s) -> tuple[Int64s, Int64s]:
    """The positions in `wanted` of those that are found, and where they are found."""
    at = np.searchsorted(ascending[:-1], wanted)
    found = np.nonzero(ascending[at] == wanted)[0]
    return found, at[found]


def _own(history: History, owner: np.int32) -> tuple[int, History]:
    """An owner's place, and its pairs without a copy."""
    owners, starts, others, values, times, origins = history
    if (at := int(owners.searchsorted(owner))) == len(owners) or owners[at] != owner:
        return at, NO_HISTORY
    start, end = starts[at : at + 2].tolist()
    columns = others[start:end], values[start:end], times[start:end], origins[start:end]
    return at, History(owners[at : at + 1], np.array([0, end - start]), *columns)
