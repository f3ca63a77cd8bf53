"""Ratings and deletes with the stamps that decide which is the last word on a pair.

A stamp is a time and then an origin: one integer that packs a source, a position in that source,
and a last bit that is set if the event brought no time of its own.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from foldin.arrays import Floats, Int64s
from foldin.ids import Ids, Kind
from foldin.times import NO_TIME

_POSITION_BITS = 45
FILE_START = 0  # plus the row, counted over all files ever trained on
FOLD_IN_START = 1 << 61  # plus the row: at the same time, later than all that came from Kafka
ASSUMED_TIME = 1
Forgets = dict[str, int]
"""Users, each with the time up to which their ratings are to be forgotten."""


def kafka_places(partitions: Int64s, offsets: Int64s) -> Int64s:
    return (partitions + 1) << _POSITION_BITS | offsets


def partitions_of(origins: Int64s) -> Int64s:
    """-1 for a file's row."""
    return (origins >> _POSITION_BITS + 1) - 1


def stamps(
    times: Int64s, places: Int64s | range, assumed: Int64s | int | None
) -> tuple[Int64s, Int64s]:
    """Times and origins, with the `assumed` time where there is none."""
    if isinstance(places, range):
        origins = np.arange(2 * places.start, 2 * places.stop, 2)
    else:
        origins = 2 * places
    if assumed is None or not len(times) or times[times.argmin()] != NO_TIME:
        return times, origins
    origins |= (missing := times == NO_TIME)
    return np.where(missing, assumed, times), origins


def latest_forgets(parts: Iterable[Forgets]) -> Forgets:
    latest: Forgets = {}
    for part in parts:
        latest |= part | {
            user: max(part[user], latest[user]) for user in part.keys() & latest.keys()
        }
    return latest


@dataclass(slots=True)
class Events:
    users: Ids
    items: Ids
    values: Floats  # NaN for a delete
    times: Int64s
    origins: Int64s
    forgets: Forgets = field(default_factory=dict)

    @classmethod
    def forgetting(cls, forgets: Forgets) -> "Events":
        nobody, never = Ids.listed([]), np.empty(0, np.int64)
        return cls(nobody, nobody, np.empty(0, np.float32), never, never, forgets)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def numbers(self) -> tuple[Floats, Int64s, Int64s]:
        return self.values, self.times, self.origins

    def ids(self, kind: Kind) -> Ids:
        return self.users if kind == "user" else self.items

    def take(self, rows: Int64s) -> "Events":
        numbers = self.values[rows], self.times[rows], self.origins[rows]
        return Events(self.users.take(rows), self.items.take(rows), *numbers)

    @classmethod
    def joined(cls, parts: Sequence["Events"]) -> "Events":
        if len(parts) == 1:
            return parts[0]
        return cls(
            Ids.joined([part.users for part in parts]),
            Ids.joined([part.items for part in parts]),
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.times for part in parts]),
            np.concatenate([part.origins for part in parts]),
            latest_forgets(part.forgets for part in parts),
        )
