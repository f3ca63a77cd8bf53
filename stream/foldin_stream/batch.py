"""Gathering log records until they could oblige us to publish too much at once."""

import numpy as np

from foldin.ids import KINDS, Kind
from foldin.located import Located
from foldin.wire.log import Entry, count_events
from foldin_stream.shards import Ahead, Shards

_COPIES_FOR_EACH_VECTOR = 5  # at most, which bounds memory
_LOCATED_AT_ONCE = 100_000  # copies, while waiting for more


class Batch:
    def __init__(self, most_floats: int) -> None:
        self.entries: list[Entry] = []
        self.ahead = Ahead()
        self._most_floats, self._copies, self._unlocated = most_floats, 0, 0
        self._touched = dict.fromkeys(KINDS, np.empty(0, np.bool_))
        self._vectors = 0  # of the located entries

    def is_full_with(self, entries: list[Entry], shards: Shards) -> bool:
        most = self._most_floats // (shards.manifest.facts.recipe.rank + 16)
        self.entries += entries
        self._copies += (copies := count_events(entries))
        self._unlocated += copies
        if self._copies > _COPIES_FOR_EACH_VECTOR * most:
            return True
        if self._unlocated <= min(_LOCATED_AT_ONCE, most - self._vectors):
            return False
        self._note(shards.locate(self.entries[self.ahead.entries :]))
        return self._vectors > most // 2

    def _note(self, located: dict[Kind, Located]) -> None:
        self.ahead, self._unlocated = Ahead(len(self.entries), (*self.ahead.parts, located)), 0
        for kind, events in located.items():
            missing = events.owners.max(initial=-1) + 1 - len(self._touched[kind])
            self._touched[kind] = np.pad(self._touched[kind], (0, max(0, missing)))
            self._touched[kind][events.owners] = True
        self._vectors = sum(int(np.count_nonzero(own)) for own in self._touched.values())
