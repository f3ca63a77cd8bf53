"""A snapshot plus the events since. The stream and `Model` are both made of this."""

from functools import partial
from operator import call
from typing import NamedTuple

import numpy as np

from foldin.arrays import Floats, Int32s, Int64s
from foldin.compiled import in_parallel
from foldin.events import Events, Forgets
from foldin.fold.directory import Directory
from foldin.fold.layers import Layers
from foldin.fold.solving import solved_again
from foldin.fold.step import Step, fold
from foldin.forgetting import ERASED, NOBODY, Forgotten
from foldin.grouping import last_words
from foldin.history import NO_HISTORY
from foldin.ids import KINDS, Ids, Kind
from foldin.index import UNKNOWN
from foldin.located import NOTHING, Located, looked_up
from foldin.snapshot import Snapshot

WORTH_THREADS = 20_000  # events to locate


class Vectors(NamedTuple):
    """Users or items as they stand. One with a count of 0 has no ratings, and is the average."""

    kind: Kind
    ids: list[str]
    vectors: Floats
    counts: Int32s


class State(NamedTuple):
    snapshot: Snapshot
    directories: dict[Kind, Directory]
    sides: dict[Kind, Layers]
    forgotten: Forgotten = NOBODY  # since the snapshot

    @classmethod
    def of(cls, snapshot: Snapshot) -> "State":
        directories, sides = {}, {}
        for kind, side in snapshot.sides.items():
            directories[kind], sides[kind] = Directory(side), Layers(side, snapshot.vectors[kind])
        return cls(snapshot, directories, sides)

    def with_events(self, events: Events) -> "State":
        state = self.forgetting(events.forgets)
        by_user, by_item = state._locate_both(events)
        for kind, located in zip(KINDS, (by_user, by_item), strict=True):
            if located.size or events.forgets:
                whole = state._with_erasures(kind, located, events.forgets)
                state, _ = state.apply_located(kind, whole)
        return state

    def apply(self, kind: Kind, events: Events) -> tuple["State", Step | None]:
        """Apply the users' or the items' copy of some events."""
        state = self.forgetting(events.forgets)
        located = state._with_erasures(kind, state.locate(kind, events), events.forgets)
        return state.apply_located(kind, located)

    def forgetting(self, forgets: Forgets) -> "State":
        """It erases events that are located from now on. `erasures` has those that it holds."""
        return self._replace(forgotten=self.forgotten.plus(forgets)) if forgets else self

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
        events = self._remembered(events)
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

    def _locate_both(self, events: Events) -> tuple[Located, Located]:
        events = self._remembered(events)

        users, items = self.directories["user"], self.directories["item"]
        if len(events.values) > WORTH_THREADS:
            jobs = partial(users.enter, events.users), partial(items.enter, events.items)
            owners, others = in_parallel(call, jobs)
        else:
            owners, others = users.enter(events.users), items.enter(events.items)
        unsettled = self._unsettled(others)
        by_user = Located(owners, others, *events.numbers)
        return by_user, by_user.take(unsettled).flipped() if len(unsettled) else NOTHING

    def _remembered(self, events: Events) -> Events:
        return self.forgotten.applied(self.snapshot.forgotten.applied(events))

    def _unsettled(self, items: Int32s) -> Int64s:
        return looked_up(self.snapshot.unsettled, items).nonzero()[0]

    def _with_erasures(self, kind: Kind, events: Located, forgets: Forgets) -> Located:
        return Located.joined([events, self.erasures(kind, forgets)]) if forgets else events
