"""The last word on each pair, grouped by owner: a user with its items, or the reverse."""

from typing import Any, NamedTuple

import numpy as np

from foldin.arrays import Bools, Floats, Int32s, Int64s
from foldin.compiled import compiled, in_parallel, inner
from foldin.events import Events
from foldin.ids import Ids, Kind
from foldin.located import Located
from foldin.solver.kernel import Rows

_WORTH_THREADS = 200_000


class History(NamedTuple):
    """Sorted by owner, then by other. The pairs of `owners[n]` are at `starts[n]:starts[n + 1]`."""

    owners: Int32s
    starts: Int64s
    others: Int32s
    values: Floats  # NaN marks a delete, which must outlive older ratings that come late
    times: Int64s
    origins: Int64s

    @property
    def size(self) -> int:
        return len(self.others)

    @property
    def lengths(self) -> Int64s:
        return self.starts[1:] - self.starts[:-1]

    @property
    def rows(self) -> Rows:
        return Rows(self.starts, self.others, self.values)

    def owner_of_each(self) -> Int32s:
        return np.repeat(self.owners, self.lengths)

    def count_each(self, mask: Bools) -> Int32s:
        """For each owner, how many of its pairs are in the mask."""
        return _count_between(mask, self.starts)

    def rated_since(self, time: int) -> Bools:
        return ~np.isnan(self.values) & (self.times >= time)

    def at(self, places: Int64s) -> Located:
        owners = self.owners[self.starts.searchsorted(places, side="right") - 1]
        numbers = self.values[places], self.times[places], self.origins[places]
        return Located(owners, self.others[places], *numbers)

    def seen_by(self, kind: Kind, wanted: Bools) -> Located:
        """Of a history by user, the pairs of some users or of some items."""
        if kind == "user":
            own = self.where(np.repeat(wanted[self.owners], self.lengths))
        else:
            own = self.where(wanted[self.others])
        pairs = Located(own.owner_of_each(), *own[2:])
        return pairs if kind == "user" else pairs.flipped()

    def as_events(self, users: list[str], items: list[str]) -> Events:
        return Events(Ids(users, self.owner_of_each()), Ids(items, self.others), *self[3:])

    def where(self, mask: Bools) -> "History":
        """The pairs in the mask, without the owners that are left with none."""
        if mask.all():
            return self
        counts = self.count_each(mask)
        left = counts > 0
        columns = self.others[mask], self.values[mask], self.times[mask], self.origins[mask]
        return History(self.owners[left], starts_of(counts[left]), *columns)


NO_HISTORY = History(
    np.empty(0, np.int32),
    np.zeros(1, np.int64),
    np.empty(0, np.int32),
    np.empty(0, np.float32),
    np.empty(0, np.int64),
    np.empty(0, np.int64),
)


def starts_of(lengths: Int32s | Int64s) -> Int64s:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def last_words(
    owners: Int32s, others: Int32s, values: Floats, times: Int64s, origins: Int64s
) -> History:
    """Group events by owner, and keep the one with the greatest stamp of each pair."""
    other_bits = int(others.max(initial=0)).bit_length()
    row_bits = len(owners).bit_length()
    pairs = owners.astype(np.int64)
    pairs <<= other_bits
    pairs |= others
    if int(pairs.max(initial=0)).bit_length() + row_bits < 64:
        # Sorting with the row number in the low bits is several times faster than argsort.
        pairs <<= row_bits
        pairs |= np.arange(len(pairs))
        pairs.sort()
        order = pairs & ((1 << row_bits) - 1)
        pairs >>= row_bits
    else:
        order = np.argsort(pairs)
        pairs = pairs[order]
    grouped, starts, kept_others = _keep_latest(pairs, other_bits, order, times, origins)
    kept = order[: len(kept_others)]
    columns: list[Any] = [values, times, origins]
    each: Any = in_parallel if len(kept) >= _WORTH_THREADS else map
    return History(grouped, starts, kept_others, *each(lambda column: column[kept], columns))


@compiled
def _keep_latest(
    pairs: Int64s, other_bits: int, order: Int64s, times: Int64s, origins: Int64s
) -> tuple[Int32s, Int64s, Int32s]:
    """Move each pair's winning row to the front of `order`; return owners, starts and others."""
    owners, starts = np.empty(len(pairs), np.int32), np.empty(len(pairs) + 1, np.int64)
    others = np.empty(len(pairs), np.int32)
    groups = kept = 0
    for at in range(len(pairs)):
        row = order[at]
        if at and pairs[at] == pairs[at - 1]:
            best = order[kept - 1]
            if (times[row], origins[row]) > (times[best], origins[best]):
                order[kept - 1] = row
            continue
        if not groups or owners[groups - 1] != pairs[at] >> other_bits:
            owners[groups], starts[groups] = pairs[at] >> other_bits, kept
            groups += 1
        order[kept], others[kept] = row, pairs[at] & ((1 << other_bits) - 1)
        kept += 1
    starts[groups] = kept
    return owners[:groups].copy(), starts[: groups + 1].copy(), others[:kept]


@compiled
def _count_between(mask: Bools, starts: Int64s) -> Int32s:
    counts = np.zeros(len(starts) - 1, np.int32)
    for group in range(len(counts)):
        for at in range(starts[group], starts[group + 1]):
            counts[group] += mask[at]
    return counts


@inner
def _find(ascending: Int32s, low: int, high: int, wanted: int) -> int:
    """The first position in `low:high` that holds `wanted` or more."""
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


@compiled
def places(rows: Rows, entities: Int32s, others: Int32s) -> Int64s:
    """Where these pairs are. Those of entities that `rows` does not reach are passed over."""
    found, count = np.empty(len(entities), np.int64), 0
    for at, entity in enumerate(entities):
        if 0 <= entity < len(rows.starts) - 1:
            start, end = rows.starts[entity], rows.starts[entity + 1]
            found[count] = _find(rows.others, start, end, others[at])
            count += 1
    return found[:count]


@inner
def _span(history: History, owner: int) -> tuple[int, int]:
    at = _find(history.owners, 0, len(history.owners), owner)
    if at == len(history.owners) or history.owners[at] != owner:
        return 0, 0
    return history.starts[at], history.starts[at + 1]


@compiled
def consult(history: History, events: History, previous: Floats, wins: Bools) -> None:
    """For each event on a pair that `history` has: note its value, and whether the event wins."""
    for group, owner in enumerate(events.owners):
        at, end = _span(history, owner)
        for event in range(events.starts[group], events.starts[group + 1]):
            at = _find(history.others, at, end, events.others[event])
            if at < end and history.others[at] == events.others[event]:
                previous[event] = history.values[at]
                stamp = events.times[event], events.origins[event]
                wins[event] = stamp > (history.times[at], history.origins[at])


@inner
def _copy(source: History, start: int, end: int, target: History, filled: int) -> int:
    for step in range(end - start):
        here, there = np.uintp(start + step), np.uintp(filled + step)
        target.others[there], target.values[there] = source.others[here], source.values[here]
        target.times[there], target.origins[there] = source.times[here], source.origins[here]
    return filled + end - start


@compiled
def overlay(older: History, newer: History, owners: Int32s) -> History:
    """The pairs of these owners in either history, as `newer` has them where both do."""
    most = 0
    for owner in owners:
        (old, old_end), (new, new_end) = _span(older, owner), _span(newer, owner)
        most += old_end - old + new_end - new
    starts = np.zeros(len(owners) + 1, np.int64)
    others, values = np.empty(most, np.int32), np.empty(most, np.float32)
    times, origins = np.empty(most, np.int64), np.empty(most, np.int64)
    both, size = History(owners, starts, others, values, times, origins), 0
    for group, owner in enumerate(owners):
        (old, old_end), (new, new_end) = _span(older, owner), _span(newer, owner)
        while old < old_end and new < new_end:
            before = _find(older.others, old, old_end, newer.others[new])
            size = _copy(newer, new, new + 1, both, _copy(older, old, before, both, size))
            old = before + (before < old_end and older.others[before] == newer.others[new])
            new += 1
        size = _copy(newer, new, new_end, both, _copy(older, old, old_end, both, size))
        starts[group + 1] = size
    return History(owners, starts, others[:size], values[:size], times[:size], origins[:size])


def select(history: History, owners: Int32s) -> History:
    return overlay(history, NO_HISTORY, owners)
