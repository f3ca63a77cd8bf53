"""Forgetting a user is deleting every rating of theirs up to a time, whenever it turns up."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from foldin.arrays import Floats, Int64s
from foldin.events import Events, Forgets, latest_forgets
from foldin.ids import Ids
from foldin.index import Index
from foldin.packed import packed
from foldin.times import NO_TIME

ERASED = np.iinfo(np.int64).max
"""The origin of such a delete. No snapshot keeps one, since it tells what the user had rated."""


@dataclass(frozen=True)
class Forgotten:
    times: Forgets = field(default_factory=dict)

    def plus(self, more: Forgets) -> "Forgotten":
        if more.items() <= self.times.items():
            return self
        return Forgotten(latest_forgets([self.times, more]))

    def until(self, users: Ids) -> Int64s:
        """NO_TIME for one who was never forgotten."""
        index, times = self._table
        return times[np.minimum(index.find(users), len(times) - 1)]

    def applied(self, events: Events) -> Events:
        if not self.times:
            return events
        values, times, origins = erased(*events.numbers, self.until(events.users))
        return replace(events, values=values, times=times, origins=origins)

    @cached_property
    def _table(self) -> tuple[Index, Int64s]:
        return Index.of(packed(list(self.times))), np.array([*self.times.values(), NO_TIME])


NOBODY = Forgotten()


def erased(
    values: Floats, times: Int64s, origins: Int64s, until: Int64s
) -> tuple[Floats, Int64s, Int64s]:
    gone = (times <= until) & (until != NO_TIME)
    return (
        np.where(gone, np.float32(np.nan), values),
        np.where(gone, until, times),
        np.where(gone, ERASED, origins),
    )


def placeholders(forgotten: Forgotten, items: list[str]) -> Events:
    """Deletes that hand on ids whose pairs were all erased: swaps must send their tombstones."""
    rows = np.arange(max(len(forgotten.times), len(items)), dtype=np.int32)
    users = Ids(list(forgotten.times), rows % len(forgotten.times))
    numbers = np.full(len(rows), np.nan, np.float32), forgotten.until(users)
    origins = np.full(len(rows), ERASED)
    return Events(users, Ids(items, rows % len(items)), *numbers, origins, forgotten.times)
