"""From events in any order to a history: sorted by owner, with the last word on each pair.

Many events are first dealt into piles of consecutive owners, so that each is sorted in the cache.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldin.arrays import Floats, Int32s, Int64s
from foldin.compiled import compiled, in_parallel, inner, split_into_jobs, thread_count
from foldin.history import History, starts_of

_IN_A_PILE, _MOST_PILES = 16_384, 256
_WIDEST_DIGIT = 15  # bits
_NANOSECONDS_EACH = 15
Column = NDArray[Any]
Columns = tuple[Column, ...]


def last_words(
    owners: Int32s, others: Int32s, values: Floats, times: Int64s, origins: Int64s
) -> History:
    """Of a pair's events the greatest stamp wins, and then the later row.

    Times or origins that are one number, broadcast, stay so and take no memory.
    """
    if len(owners) <= 2 * _IN_A_PILE:
        columns: Any = others.copy(), values.copy(), times.copy(), origins.copy()
        found, starts, size = _sort_piles(np.array([0, len(owners)]), owners, *columns)
        if size < len(owners):
            columns = [column[:size] for column in columns]
        return History(found, starts, *columns)
    stamps = [own if own.strides[0] else np.empty(0, np.int64) for own in (times, origins)]
    history = _sorted(*_dealt(owners, others, values, *stamps))
    times, origins = (
        kept if len(kept) else given[: history.size]
        for kept, given in zip(history[4:], (times, origins), strict=True)
    )
    return history._replace(times=times, origins=origins)


def _dealt(*columns: Column) -> tuple[Int64s, list[Column]]:
    """Where each pile starts, and the columns in piles by the first of them."""
    owners, chunks = columns[0], thread_count()
    lowest, highest = _extremes(owners)
    shift = ((highest - lowest) // min(len(owners) // _IN_A_PILE, _MOST_PILES)).bit_length()
    ends = np.linspace(0, len(owners), chunks + 1, dtype=np.int64)
    spans = list(map(slice, ends, ends[1:]))
    counts = np.zeros((chunks, (highest - lowest >> shift) + 1), np.int64)
    in_parallel(lambda at: _count(owners[spans[at]], lowest, shift, counts[at]), range(chunks))
    starts = starts_of(counts.T.ravel())
    dealt = [np.empty_like(column) for column in columns]

    def deal(at: int) -> None:
        sources = tuple(column[spans[at]] for column in columns)
        _deal(sources, lowest, shift, starts[at:-1:chunks].copy(), tuple(dealt))

    in_parallel(deal, range(chunks))
    return starts[::chunks].copy(), dealt


def _sorted(piles: Int64s, dealt: list[Column]) -> History:
    jobs = split_into_jobs(np.diff(piles) * _NANOSECONDS_EACH)
    results = in_parallel(lambda job: _sort_piles(piles[job.start : job.stop + 1], *dealt), jobs)
    owners, starts, sizes = zip(*results, strict=True)
    filled = 0
    for start, size in zip((piles[job.start] for job in jobs), sizes, strict=True):
        for column in dealt[1:] if start > filled else ():  # repeats have left a gap
            column[filled : filled + size] = column[start : start + size]
        filled += size
    lengths = np.concatenate([np.diff(own) for own in starts])
    kept: Any = (column[:filled] for column in dealt[1:])
    return History(np.concatenate(owners), starts_of(lengths), *kept)


@inner
def _extremes(keys: Int32s) -> tuple[int, int]:
    lowest = highest = keys[0]
    for at in range(len(keys)):
        lowest, highest = min(lowest, keys[at]), max(highest, keys[at])
    return lowest, highest


@inner
def _count(owners: Int32s, lowest: int, shift: int, counts: Int64s) -> None:
    for row in range(len(owners)):
        counts[np.uintp(owners[row] - lowest >> shift)] += 1


@inner
def _deal(source: Columns, lowest: int, shift: int, places: Int64s, target: Columns) -> None:
    owners, others, values, times, origins = source
    to_owners, to_others, to_values, to_times, to_origins = target
    for row in range(len(owners)):
        pile = np.uintp(owners[row] - lowest >> shift)
        at = np.uintp(places[pile])
        places[pile] += 1
        to_owners[at], to_others[at], to_values[at] = owners[row], others[row], values[row]
        if len(times):
            to_times[at] = times[row]
        if len(origins):
            to_origins[at] = origins[row]


@compiled
def _sort_piles(
    piles: Int64s, owners: Int32s, others: Int32s, values: Floats, times: Int64s, origins: Int64s
) -> tuple[Int32s, Int64s, int]:
    """In place, from the first pile's start. Gives the owners, their starts and the size."""
    most, longest = piles[-1] - piles[0], 0
    for pile in range(len(piles) - 1):
        longest = max(longest, piles[pile + 1] - piles[pile])
    found, starts = np.empty(most, np.int32), np.empty(most + 1, np.int64)
    order, spare = np.empty(longest, np.uint32), np.empty(longest, np.uint32)
    scratch, groups, size = np.empty(longest + (1 << _digit_for(longest)), np.int64), 0, 0
    for pile in range(len(piles) - 1):
        own, to = slice(piles[pile], piles[pile + 1]), slice(piles[0] + size, None)
        rows = order[: own.stop - own.start]
        for at in range(len(rows)):
            rows[at] = at
        _sort_by(others[own], rows, spare, scratch.view(np.uint32))
        _sort_by(owners[own], rows, spare, scratch.view(np.uint32))
        rows = rows[: _keep_latest(rows, owners[own], others[own], times[own], origins[own])]
        last = -1
        for at in range(len(rows)):
            owner = owners[np.uintp(own.start + rows[at])]
            if owner != last:
                found[groups], starts[groups] = owner, size + at
                groups, last = groups + 1, owner
        _take(others[own], rows, scratch.view(np.int32), others[to])
        _take(values[own], rows, scratch.view(np.float32), values[to])
        _take(times[own], rows, scratch, times[to])
        _take(origins[own], rows, scratch, origins[to])
        size += len(rows)
    starts[groups] = size
    return found[:groups].copy(), starts[: groups + 1].copy(), size


@inner
def _digit_for(rows: int) -> int:
    """So many bits that counting their values takes about as long as moving the rows."""
    bits = 4
    while bits < _WIDEST_DIGIT and rows >> bits - 1:
        bits += 1
    return bits


@inner
def _sort_by(keys: Int32s, rows: Column, spare: Column, counts: Column) -> None:
    """A stable radix sort of all the rows."""
    if not len(rows):
        return
    lowest, highest = _extremes(keys)
    width, shift = _digit_for(len(rows)), 0
    while highest - lowest >> shift:
        mask = (1 << width) - 1
        places = counts[: min(highest - lowest >> shift, mask) + 1]
        places[:] = 0
        for at in range(len(keys)):
            places[np.uintp(keys[at] - lowest >> shift & mask)] += 1
        total = 0
        for digit in range(len(places)):
            places[digit], total = total, total + places[digit]
        for at in range(len(rows)):
            own = np.uintp(keys[rows[at]] - lowest >> shift & mask)
            spare[places[own]] = rows[at]
            places[own] += 1
        for at in range(len(rows)):
            rows[at] = spare[at]
        shift += width


@inner
def _keep_latest(
    rows: Column, owners: Int32s, others: Int32s, times: Int64s, origins: Int64s
) -> int:
    """Move each pair's winner to the front of the sorted rows, and count them."""
    kept, last = 0, -1
    for at in range(len(rows)):
        row = rows[at]
        pair = int(owners[row]) * 2**32 + others[row]
        if pair != last:
            rows[np.uintp(kept)] = row
            kept, last = kept + 1, pair
        elif _stamp(times, origins, row) >= _stamp(times, origins, rows[kept - 1]):
            rows[kept - 1] = row
    return kept


@inner
def _stamp(times: Int64s, origins: Int64s, row: int) -> tuple[int, int]:
    return times[row] if len(times) else 0, origins[row] if len(origins) else 0


@inner
def _take(source: Column, rows: Column, scratch: Column, target: Column) -> None:
    """The two may overlap."""
    count = min(len(rows), len(source))
    for at in range(count):
        scratch[at] = source[rows[at]]
    for at in range(count):
        target[at] = scratch[at]
