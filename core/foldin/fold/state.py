"""A snapshot plus the events since. The stream and `Model` are both made of this."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from foldin.arrays import Floats, Int32s, Int64s
from foldin.events import Events, Forgets
from foldin.fold.directory import Directory
from foldin.fold.layers import Layers
from foldin.fold.solving import solved_again
from foldin.fold.step import Step, fold
from foldin.forgetting import ERASED, NOBODY, Forgotten
from foldin.history import NO_HISTORY, last_words
from foldin.ids import KINDS, Ids, Kind
from foldin.index import UNKNOWN
from foldin.located import NOTHING, Located
from foldin.snapshot import Snapshot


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
    forgotten: Forgotten = NOBODY  # since the snapshot

    @classmethod
    def of(cls, snapshot: Snapshot) -> "State":
        directories = {kind: Directory(snapshot.sides[kind]) for kind in KINDS}
        sides = {kind: Layers(snapshot.sides[kind], snapshot.vectors[kind]) for kind in KINDS}
        return cls(snapshot, directories, sides)

    def with_events(self, events: Events) -> "State":
        state = self.forgetting(events.forgets)
        by_user = state.locate("user", events)
        by_item = by_user.flipped().take(state._unsettled(by_user.others))
        for kind, located in zip(KINDS, (by_user, by_item), strict=True):
            state, _ = state.apply_located(
                kind, state._with_erasures(kind, located, events.forgets)
            )
        return state

    def apply(self, kind: Kind, events: Events) -> tuple["State", Step | None]:
        """Apply the users' or the items' copy of some events."""
        state = self.forgetting(events.forgets)
        located = state._with_erasures(kind, state.locate(kind, events), events.forgets)
        return state.apply_located(kind, located)

    def forgetting(self, forgets: Forgets) -> "State":
        """It erases events that are located from now on. `erasures` has those that it holds."""
        return replace(self, forgotten=self.forgotten.plus(forgets)) if forgets else self

    def erasures(self, kind: Kind, forgets: Forgets) -> Located:
        """A delete for each pair of these users. Those of later ratings will lose."""
        if not forgets:
            return NOTHING
        rows = self.directories["user"].find(Ids.listed(list(forgets)))
        order, side = np.argsort(rows), self.sides[kind]
        users, until = rows[order], np.array(list(forgets.values()))[order]
        if kind == "user":
            history = side.histories(users[users != UNKNOWN], NO_HISTORY)
            pairs = history.at(np.arange(history.size))
        else:
            pairs = side.pairs_with(users[users != UNKNOWN])
        return pairs._replace(
            values=np.full(pairs.size, np.nan, np.float32),
            times=until[users.searchsorted(pairs.owners if kind == "user" else pairs.others)],
            origins=np.full(pairs.size, ERASED),
        )

    def locate(self, kind: Kind, events: Events) -> Located:
        """Turn ids into rows, and leave out the events of settled items."""
        events = self.forgotten.applied(self.snapshot.forgotten.applied(events))
        users, items = self.directories["user"], self.directories["item"].enter(events.items)
        if kind == "user":
            return Located(users.enter(events.users), items, *events.numbers)
        # The users are looked up last, and only where they are needed.
        own = Located(items, events.users.codes, *events.numbers).take(self._unsettled(items))
        return own._replace(others=users.enter(Ids(events.users.names, own.others)))

    def apply_located(
        self, kind: Kind, events: Located, solve: bool = True
    ) -> tuple["State", Step | None]:
        """Unless solved, the owners' vectors are NaN until their next event, which needs none."""
        if not len(events.owners):
            return self, None
        side, step = fold(self.snapshot, kind, self.sides[kind], last_words(*events), solve)
        sides = self.sides | {kind: side}
        return State(self.snapshot, self.directories, sides, self.forgotten), step

    def vectors(self, kind: Kind, rows: Int32s) -> Vectors:
        side = self.sides[kind]
        vectors, counts, *_ = side.states(rows)
        vectors = solved_again(self.snapshot, kind, side, rows, vectors)
        return Vectors(kind, self.directories[kind].ids(rows), vectors, counts)

    def all_rows(self, kind: Kind) -> Int32s:
        return np.arange(len(self.directories[kind]), dtype=np.int32)

    def _unsettled(self, items: Int32s) -> Int64s:
        return self.snapshot.unsettled.take(items, mode="clip").nonzero()[0]

    def _with_erasures(self, kind: Kind, events: Located, forgets: Forgets) -> Located:
        return Located.joined([events, self.erasures(kind, forgets)]) if forgets else events
