"""A snapshot plus the events since. The stream and `Model` are both made of this."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from foldin.arrays import Floats, Int32s, Int64s
from foldin.events import Events
from foldin.fold.directory import Directory
from foldin.fold.layers import Layers
from foldin.fold.step import Step, fold
from foldin.history import last_words
from foldin.ids import KINDS, OTHER, Ids, Kind
from foldin.located import Located
from foldin.snapshot import Snapshot, is_settled


class Vectors(NamedTuple):
    """Users or items as they stand. One with a count of 0 has no ratings, and is the average."""

    kind: Kind
    ids: list[str]
    vectors: Floats
    counts: Int32s


@dataclass(frozen=True)
class State:
    snapshot: Snapshot
    directories: dict[Kind, Directory]
    sides: dict[Kind, Layers]

    @classmethod
    def of(cls, snapshot: Snapshot) -> "State":
        directories = {kind: Directory(snapshot.sides[kind]) for kind in KINDS}
        sides = {kind: Layers(snapshot.sides[kind], snapshot.vectors[kind]) for kind in KINDS}
        return cls(snapshot, directories, sides)

    def with_events(self, events: Events) -> "State":
        state = self
        for kind in KINDS:
            state, _ = state.apply(kind, events)
        return state

    def apply(self, kind: Kind, events: Events) -> tuple["State", Step | None]:
        """Apply the users' or the items' copy of some events."""
        return self.apply_located(kind, self.locate(kind, events))

    def locate(self, kind: Kind, events: Events) -> Located:
        """Turn ids into rows, and leave out the events of settled items."""
        side, owners = self.sides[kind], self.directories[kind].enter(events.ids(kind))
        wanted: slice | Int64s = slice(None)
        if kind == "item":
            counts = side.base.counts[side.base_rows(owners)]
            wanted = np.flatnonzero(~is_settled(counts, self.snapshot.facts.recipe))
        ids = events.ids(OTHER[kind])
        others = self.directories[OTHER[kind]].enter(Ids(ids.names, ids.codes[wanted]))
        numbers = events.values[wanted], events.times[wanted], events.origins[wanted]
        return Located(owners[wanted], others, *numbers)

    def apply_located(
        self, kind: Kind, events: Located, solve: bool = True
    ) -> tuple["State", Step | None]:
        """Unless solved, the owners' vectors are NaN until their next event, which needs none."""
        if not len(events.owners):
            return self, None
        side, step = fold(self.snapshot, kind, self.sides[kind], last_words(*events), solve)
        return replace(self, sides=self.sides | {kind: side}), step

    def vectors(self, kind: Kind, rows: Int32s) -> Vectors:
        states = self.sides[kind].states(rows)
        return Vectors(kind, self.directories[kind].ids(rows), states.vectors, states.counts)

    def all_rows(self, kind: Kind) -> Int32s:
        return np.arange(len(self.directories[kind]), dtype=np.int32)
