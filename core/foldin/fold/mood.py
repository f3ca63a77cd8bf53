"""Following a user's latest ratings.

People rate in spells of generosity and harshness. A folded user's bias gains a weighted mean of
the errors that the solution makes on their latest ratings.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldin.arrays import Bools, Floats, Int64s
from foldin.compiled import compiled, inner
from foldin.events import ASSUMED_TIME
from foldin.history import History
from foldin.solver.blocks import Counterparts
from foldin.times import NO_TIME

LATEST = 32
_DECAY = 0.95  # of the weight, from one rating to the one before
_DAMPING = 10.0
# Newest first. Ratings of one moment are ordered by what they are, not by how they arrived.
Latest = NDArray[np.void]
_ENTRY = np.dtype([("time", "i8"), ("other", "i4"), ("value", "f4"), ("assumed", "?")], align=True)
_FREE = -1
_FEW = 256


@compiled
def no_latest(owners: int, room: int) -> Latest:
    latest = np.zeros((owners, room), _ENTRY)
    for entry in latest.reshape(-1):
        entry["other"] = _FREE
    return latest


def too_few(latest: Latest) -> Bools:
    short: Bools = latest["other"][:, LATEST - 1] == _FREE
    return short


@inner
def _order(time: int, other: int, value: Any, average: int) -> tuple[int, int, float]:
    return time, min(other, average), value


@inner
def _cutoff(times: Int64s, values: Floats, wanted: int) -> int:
    """A time from which there are at least `wanted` ratings, and few more: less to sort."""
    if len(times) <= wanted:
        return NO_TIME
    low, high, latest = times[0], times[0], NO_TIME
    for at in range(len(times)):
        low, high = min(low, times[at]), max(high, times[at])
    while low + 1 < high:
        middle, count = (low >> 1) + (high >> 1) + (low & high & 1), 0
        for at in range(len(times)):
            count += (times[at] >= middle) & (values[at] == values[at])
        if count < wanted:
            high = middle
        elif count <= wanted + 2:
            return int(middle)
        else:
            low = latest = middle
    return latest


@inner
def _newest_first(times: Int64s, values: Floats, wanted: int, scratch: Int64s) -> int:
    """Put the places of the latest ratings in `scratch[0]`, and count them.

    If they are few, they are put in order of time, which spares `_note` nearly all its moves.
    """
    cutoff, count = _cutoff(times, values, wanted), 0
    places, unsorted, own_times = scratch[0], scratch[1], scratch[2]
    for at in range(len(times)):
        places[np.uintp(count)] = at
        count += (times[at] >= cutoff) & (values[at] == values[at])
    if count <= _FEW:
        for at in range(count):
            unsorted[at], own_times[at] = places[at], times[np.uintp(places[at])] << 8 | at
        for at in range(count):
            newer = 0
            for other in range(count):
                newer += own_times[other] > own_times[at]
            places[np.uintp(newer)] = unsorted[at]
    return count


@compiled
def note_latest(events: History, average: int, latest: Latest) -> None:
    """Bring each owner's latest ratings up to date with events or, if empty, a whole history."""
    longest = 0
    for owner in range(len(latest)):
        longest = max(longest, events.starts[owner + 1] - events.starts[owner])
    _note(events, average, latest, np.empty((3, longest + 1), np.int64))


@inner
def _note(events: History, average: int, latest: Latest, scratch: Int64s) -> None:
    room = latest.shape[1]
    for owner, own in enumerate(latest):
        start, end = events.starts[owner], events.starts[owner + 1]
        # Of ratings before the oldest one kept, nothing is known: none may take a freed place.
        floor, filled = _order(NO_TIME, 0, np.float32(-np.inf), average), 0
        for entry in own:
            if entry["other"] != _FREE:
                floor = _order(entry["time"], entry["other"], entry["value"], average)
                found = start + np.searchsorted(events.others[start:end], entry["other"])
                if found == end or events.others[found] != entry["other"]:
                    own[filled] = entry
                    filled += 1
        count = _newest_first(events.times[start:end], events.values[start:end], room, scratch)
        for index in range(count):
            at = np.uintp(start + scratch[0, index])
            order = _order(events.times[at], events.others[at], events.values[at], average)
            if order < floor:
                continue
            place = filled
            while place:
                ahead = own[place - 1]
                if order <= _order(ahead["time"], ahead["other"], ahead["value"], average):
                    break
                if place < room:
                    own[place] = ahead
                place -= 1
            if place < room:
                entry = own[place]
                entry["time"], entry["other"] = events.times[at], events.others[at]
                entry["value"], entry["assumed"] = (
                    events.values[at],
                    events.origins[at] & ASSUMED_TIME,
                )
                filled = min(filled + 1, room)
        for entry in own[filled:]:
            entry["other"] = _FREE


@compiled
def add_mood(latest: Latest, fixed: Counterparts, since: int, solutions: Floats) -> None:
    """Only for owners who have rated `since`, and whose latest ratings brought their own times."""
    table, size = fixed.table, fixed.size
    blend = np.empty(size, np.float32)  # the weighted sum of the counterparts' rows
    for owner in range(len(solutions)):
        if latest[owner, 0]["time"] < since:
            continue
        blend[:] = 0
        weight, errors, weights = 1.0, 0.0, _DAMPING
        for place in range(LATEST):
            entry = latest[owner, place]
            if entry["other"] == _FREE or entry["time"] == NO_TIME:
                break
            if entry["assumed"]:
                weights = np.inf
            row = min(entry["other"], len(table) - 1)
            for column in range(size):
                blend[column] += np.float32(weight) * table[row, column]
            errors += weight * (entry["value"] - fixed.mean) / fixed.deviation
            weight, weights = weight * _DECAY, weights + weight
        for column in range(size - 1):
            errors -= blend[column] * solutions[owner, column]
        solutions[owner, size - 2] += (errors - blend[size - 1]) / weights
