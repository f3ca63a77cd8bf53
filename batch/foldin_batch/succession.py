"""How the ratings at hand differ from those of an earlier snapshot."""

from functools import cached_property

import numpy as np

from foldin.arrays import Bools, Int32s, Int64s
from foldin.corpus import Corpus
from foldin.fold.state import State
from foldin.ids import KINDS, Kind
from foldin.index import Index
from foldin.packed import packed
from foldin.snapshot import Snapshot


class Succession:
    """The corpus has every id and pair of the snapshot, if only as a delete mark."""

    def __init__(self, earlier: Snapshot, corpus: Corpus) -> None:
        self.earlier, self.corpus = earlier, corpus
        self.rows: dict[Kind, Int32s] = {  # in the corpus, of the snapshot's ids
            kind: Index.of(packed(corpus.ids[kind])).find(packed(earlier.sides[kind].ids))[0]
            for kind in KINDS
        }

    @cached_property
    def places(self) -> Int64s:
        """Where each pair of the snapshot is in the corpus."""
        then, now = self.earlier.sides["user"].history, self.corpus.by_user
        wanted = _pairs(self.rows["user"][then.owner_of_each()], self.rows["item"][then.others])
        return _pairs(now.owner_of_each(), now.others).searchsorted(wanted)

    @cached_property
    def changed(self) -> Bools:
        """Pairs of the corpus whose last word came after the snapshot."""
        then, now = self.earlier.sides["user"].history, self.corpus.by_user
        changed = np.ones(now.size, np.bool_)
        changed[self.places] = now.origins[self.places] != then.origins
        changed[self.places] |= now.times[self.places] != then.times
        return changed

    def folded(self, wanted: Bools) -> State:
        """The snapshot with these pairs of the corpus folded in."""
        return State.of(self.earlier).with_events(self.corpus.events(wanted))


def _pairs(users: Int32s, items: Int32s) -> Int64s:
    pairs = users.astype(np.int64)
    pairs <<= 32
    pairs |= items
    return pairs
