"""What has happened to one side since the snapshot, in immutable layers on top of it.

Each batch adds a layer. Layers of similar size are merged, so there are only about log(events).
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldin.arrays import Bools, Floats, Int32s, Int64s
from foldin.compiled import compiled
from foldin.history import NO_HISTORY, History, against, consult, overlay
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


@dataclass(frozen=True)
class Layers:
    base: Side
    base_vectors: Floats
    layers: tuple[Layer, ...] = ()

    def base_rows(self, rows: Int32s) -> Int32s:
        """Rows in the snapshot, where the average entity stands in for newcomers."""
        return np.minimum(rows, len(self.base.ids))

    def states(self, rows: Int32s) -> States:
        known = self.base_rows(rows)
        changes, summaries = np.zeros(len(rows), np.int32), np.empty(len(rows), object)
        states = States(
            self.base_vectors.take(known, 0), self.base.counts[known], changes, summaries
        )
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
        for layer in reversed(self.layers):
            newest = overlay(layer.history, newest, owners)
        return overlay(self.base.history, newest, owners)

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
            consult(layer.history, events, previous, wins)
        return Verdicts(wins, in_snapshot, previous)

    def topped_with(self, layer: Layer) -> "Layers":
        below, history = list(self.layers), layer.history
        while below and below[-1].history.size < _GROWTH * history.size:
            older = below.pop().history
            history = overlay(older, history, np.union1d(older.owners, history.owners))
        if history is not layer.history:
            merged = replace(self, layers=(*self.layers[len(below) :], layer))
            layer = Layer(history, merged.states(history.owners))
        return Layers(self.base, self.base_vectors, (*below, layer))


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
