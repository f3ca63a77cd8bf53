"""All ratings that a snapshot will hold: the last word on each pair, with rows for ids."""

from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import scipy.sparse

from foldin.arrays import Bools, Int32s
from foldin.errors import InputError
from foldin.events import Events
from foldin.history import History, last_words, starts_of
from foldin.ids import Ids, Kind, in_hash_order
from foldin.times import DAY, NO_TIME


@dataclass(frozen=True)
class Corpus:
    """Masks and positions refer to the pairs of `by_user`."""

    ids: dict[Kind, list[str]]
    by_user: History

    @classmethod
    def of(cls, events: Events) -> "Corpus":
        """The order of the events makes no difference."""
        (user_ids, users), (item_ids, items) = numbered(events.users), numbered(events.items)
        by_user = last_words(users, items, events.values, events.times, events.origins)
        return cls({"user": user_ids, "item": item_ids}, by_user)

    @cached_property
    def rated(self) -> Bools:
        return ~np.isnan(self.by_user.values)

    @cached_property
    def newest_time(self) -> int:
        return int(self.by_user.times.max(initial=NO_TIME, where=self.rated))

    def window_start(self, days: float | None) -> int:
        if days and self.newest_time == NO_TIME:
            raise InputError("window_days needs ratings with times, and these have none")
        return self.newest_time - round(days * DAY) if days else NO_TIME

    def in_window(self, days: float | None) -> Bools:
        return self.rated & (self.by_user.times >= self.window_start(days)) if days else self.rated

    def matrix(self, wanted: Bools) -> "scipy.sparse.csr_array[Any]":
        pairs = self.by_user.where(wanted)
        starts = starts_of(self.by_user.count_each(wanted))
        starts = starts.astype(scipy.sparse.get_index_dtype(maxval=pairs.size))
        shape = len(starts) - 1, len(self.ids["item"])
        return scipy.sparse.csr_array((pairs.values, pairs.others, starts), shape)

    def events(self, wanted: Bools) -> Events:
        pairs = self.by_user.where(wanted)
        users = Ids(self.ids["user"], pairs.owner_of_each())
        return Events(users, Ids(self.ids["item"], pairs.others), *pairs[3:])


def numbered(column: Ids) -> tuple[list[str], Int32s]:
    """The distinct ids in hash order, and the column as positions among them."""
    ids = in_hash_order(column.distinct())
    row_of = {name: row for row, name in enumerate(ids)}
    rows = np.fromiter(map(row_of.get, column.names, repeat(-1)), np.int32, len(column.names))
    return ids, rows[column.codes]
