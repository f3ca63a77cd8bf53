"""The last word on each pair, grouped by owner: a user with its items, or the reverse."""

from typing import Any, NamedTuple

import numpy as np

from foldin.arrays import Bools, Floats, Int32s, Int64s
from foldin.compiled import also_compiled, compiled, inner
from foldin.events import Events
from foldin.ids import Ids, Kind
from foldin.located import Located
from foldin.solver.blocks import Rows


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


Fields = tuple[Int32s, Int64s, Int32s, Floats, Int64s, Int64s]
"""`history[:]`, which compiled code takes in less than half the time."""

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


@compiled
def _count_between(mask: Bools, starts: Int64s) -> Int32s:
    counts = np.zeros(len(starts) - 1, np.int32)
    for group in range(len(counts)):
        for at in range(starts[group], starts[group + 1]):
            counts[group] += mask[at]
    return counts


@compiled
def occurrences(rows: Int32s) -> Int64s:
    """`bincount`, without its copy in int64."""
    counts = np.zeros(rows.max() + 1 if len(rows) else 0, np.int64)
    for row in rows:
        counts[np.uintp(row)] += 1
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


@inner
def holds_any(ascending: Int32s, wanted: Int32s) -> bool:
    for one in wanted:
        at = _find(ascending, 0, len(ascending), one)
        if at < len(ascending) and ascending[at] == one:
            return True
    return False


@inner
def consult(stored: Fields, new: Fields, previous: Floats, wins: Bools, first: bool) -> None:
    """For each event on a pair that is stored: note its value, and whether the event wins.

    The `first` history to be consulted also speaks for the other events: they win, over nothing.
    """
    history, events = History(*stored), History(*new)
    if first:
        wins[:], previous[:] = True, np.nan
    for group, owner in enumerate(events.owners):
        at, end = _span(history, owner)
        if at == end:
            continue
        for event in range(events.starts[group], events.starts[group + 1]):
            at = _find(history.others, at, end, events.others[event])
            if at < end and history.others[at] == events.others[event]:
                previous[event] = history.values[at]
                stamp = events.times[event], events.origins[event]
                wins[event] = stamp > (history.times[at], history.origins[at])


def against(history: History, events: History) -> tuple[Bools, Floats]:
    """For each event: whether it wins, and the value that `history` has for its pair, or NaN."""
    wins, previous = np.empty(size := len(events.others), np.bool_), np.empty(size, np.float32)
    consult(history[:], events[:], previous, wins, True)
    return wins, previous


@inner
def _copy(source: History, start: int, end: int, target: History, filled: int) -> int:
    for step in range(end - start):
        here, there = np.uintp(start + step), np.uintp(filled + step)
        target.others[there], target.values[there] = source.others[here], source.values[here]
        target.times[there], target.origins[there] = source.times[here], source.origins[here]
    return filled + end - start


def overlay(older: History, newer: History, owners: Int32s) -> History:
    """The pairs of these owners in either history, as `newer` has them where both do."""
    both = blank(owners, most := pairs_in_both(older[:], newer[:], owners))
    if (size := overlay_into(older[:], newer[:], both[:])) == most:
        return both
    columns: Any = (column[:size] for column in both[2:])
    return History(owners, both.starts, *columns)


@also_compiled
def blank(owners: Int32s, size: int) -> History:
    starts = np.zeros(len(owners) + 1, np.int64)
    others, values = np.empty(size, np.int32), np.empty(size, np.float32)
    times, origins = np.empty(size, np.int64), np.empty(size, np.int64)
    return History(owners, starts, others, values, times, origins)


@inner
def pairs_in_both(below: Fields, above: Fields, owners: Int32s) -> int:
    older, newer, count = History(*below), History(*above), 0
    for owner in owners:
        (old, old_end), (new, new_end) = _span(older, owner), _span(newer, owner)
        count += old_end - old + new_end - new
    return count


@inner
def overlay_into(below: Fields, above: Fields, target: Fields) -> int:
    older, newer, both, size = History(*below), History(*above), History(*target), 0
    for group, owner in enumerate(both.owners):
        (old, old_end), (new, new_end) = _span(older, owner), _span(newer, owner)
        while old < old_end and new < new_end:
            before = _find(older.others, old, old_end, newer.others[new])
            size = _copy(newer, new, new + 1, both, _copy(older, old, before, both, size))
            old = before + (before < old_end and older.others[before] == newer.others[new])
            new += 1
        size = _copy(newer, new, new_end, both, _copy(older, old, old_end, both, size))
        both.starts[group + 1] = size
    return size


def select(history: History, owners: Int32s) -> History:
    return overlay(history, NO_HISTORY, owners)
