"""Gathering log records until they could oblige us to publish too much at once."""

import numpy as np

from foldin.ids import KINDS
from foldin.wire.log import Entry, count_events
from foldin_stream.shards import Shards

_COPIES_FOR_EACH_VECTOR = 5  # at most, which bounds memory


class Batch:
    def __init__(self, most_floats: int) -> None:
        self.entries: list[Entry] = []
        self._most_floats, self._copies = most_floats, 0
        self._owners = dict.fromkeys(KINDS, np.empty(0, np.int32))
        self._unexamined: list[Entry] = []
        self._vectors = 0  # at most: an unexamined event counts as one

    def is_full_with(self, entries: list[Entry], shards: Shards) -> bool:
        most = self._most_floats // (shards.manifest.facts.recipe.rank + 16)
        self.entries += entries
        self._unexamined += entries
        self._copies += (copies := count_events(entries))
        self._vectors += copies
        if (too_many := self._copies > _COPIES_FOR_EACH_VECTOR * most) or self._vectors <= most:
            return too_many
        for kind, events in shards.locate(self._unexamined).items():
            self._owners[kind] = np.union1d(self._owners[kind], events.owners)
        self._unexamined, self._vectors = [], sum(map(len, self._owners.values()))
        return self._vectors > most // 2
