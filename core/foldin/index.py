"""Finding the rows of packed ids, in a hash table that needs no Python object for any."""

import secrets
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldin.arrays import Int32s, Int64s
from foldin.compiled import compiled, inner
from foldin.ids import Ids
from foldin.located import distinct, looked_up
from foldin.packed import END, packed

Bytes = NDArray[np.uint8]
UNKNOWN = np.iinfo(np.int32).max
_MIXER = 0x1E3779B97F4A7C15
_AT_ONCE = 256
_CODE = np.dtype(np.int32)
_Fields = tuple[Bytes, Int64s, Int32s, int]  # of an index, which are quicker to pass


class Index(NamedTuple):
    text: Bytes
    starts: Int64s
    slots: Int32s  # rows, at their hash or the first free slot after it
    seed: int  # so that nobody can choose ids that collide

    @classmethod
    def of(cls, each_once: bytes) -> "Index":
        text = np.frombuffer(each_once, np.uint8)
        starts = _starts(text)
        return cls._filled(text, starts, len(starts) - 1)

    def find(self, ids: Ids) -> Int32s:
        """Each id's row, or UNKNOWN."""
        return once_each(ids, lambda names, codes: self.search(names, codes)[0])

    def search(self, names: bytes, codes: Int32s) -> tuple[Int32s, int]:
        """The same, and how many are unknown."""
        rows = np.empty(len(codes), np.int32)
        return rows, _search(self[:], names, _plain(codes), rows)

    def with_room(self, count: int, more: int, more_bytes: int) -> "Index":
        """Its first `count` ids, in an index to which so many more can be added."""
        used = self.starts[count]
        if count + more < len(self.starts) and used + more_bytes <= len(self.text):
            return self
        text, starts = (
            np.empty(2 * used + more_bytes, np.uint8),
            np.empty(2 * count + more + 1, int),
        )
        text[:used], starts[: count + 1] = self.text[:used], self.starts[: count + 1]
        return self._filled(text, starts, count)

    def complete(
        self, count: int, names: bytes, codes: Int32s, rows: Int32s, first_row: int, add: bool
    ) -> int:
        """Fill in the UNKNOWN rows from its `count` ids, perhaps adding. Gives the new count."""
        return _complete(self[:], count, names, _plain(codes), rows, first_row, add)

    @classmethod
    def _filled(cls, text: Bytes, starts: Int64s, count: int) -> "Index":
        slots = np.full(2 << len(starts).bit_length(), UNKNOWN, np.int32)
        index = cls(text, starts, slots, secrets.randbits(62))
        _fill(*index, count)
        return index


def once_each(ids: Ids, rows_of: Callable[[bytes, Int32s], Int32s]) -> Int32s:
    """The rows of a column. Where it must repeat names, only those in use are asked for."""
    if len(ids.codes) <= len(ids.names):
        return rows_of(packed(ids.names), ids.codes)
    used = distinct(ids.codes, len(ids.names))
    names = packed([*map(ids.names.__getitem__, used.tolist())])
    by_name = np.empty(len(ids.names), np.int32)
    by_name[used] = rows_of(names, np.arange(len(used), dtype=np.int32))
    return looked_up(by_name, _plain(ids.codes))


def byte_lengths(names: bytes) -> Int64s:
    return np.diff(_starts(np.frombuffer(names, np.uint8))) - 1


def _plain(codes: Int32s) -> Int32s:
    """Of one type, so that nothing is compiled again."""
    return codes if codes.flags.carray and codes.dtype is _CODE else codes.astype(np.int32)


@compiled
def _starts(text: Bytes) -> Int64s:
    starts, count = np.zeros(np.count_nonzero(text == END) + 1, np.int64), 0
    for at in range(len(text)):  # with no branch, which ids of mixed lengths would mispredict
        starts[np.uintp(count + 1)] = at + 1
        count += text[at] == END
    return starts


@compiled
def taken(text: Bytes, rows: Int32s) -> tuple[Bytes, Int64s]:
    """These of some packed ids, packed again, and where each starts."""
    starts, ends = _starts(text), np.zeros(len(rows) + 1, np.int64)
    for at, row in enumerate(rows):
        ends[at + 1] = ends[at] + starts[row + 1] - starts[row]
    result = np.empty(ends[-1], np.uint8)
    for at, row in enumerate(rows):
        for step in range(ends[at + 1] - ends[at]):
            result[np.uintp(ends[at] + step)] = text[np.uintp(starts[row] + step)]
    return result, ends


@inner
def _is_row(index: Index, row: int, text: Bytes, start: int, stop: int) -> bool:
    """Both end in END, so a difference shows before the shorter one runs out."""
    for step in range(stop - start):
        if text[start + step] != index.text[index.starts[row] + step]:
            return False
    return True


@inner
def _home(index: Index, text: Bytes, start: int, stop: int) -> int:
    mixed = index.seed
    for at in range(start, stop):
        mixed = (mixed ^ text[at]) * _MIXER
        mixed ^= mixed >> 29 & 0x7FFFFFFFF
    return mixed & len(index.slots) - 1


@inner
def _slot(index: Index, home: int, text: Bytes, start: int, stop: int) -> int:
    """The slot that holds this id, or would."""
    slot = home
    while index.slots[slot] != UNKNOWN and not _is_row(index, index.slots[slot], text, start, stop):
        slot = slot + 1 & len(index.slots) - 1
    return slot


@inner
def _fill(text: Bytes, starts: Int64s, slots: Int32s, seed: int, count: int) -> None:
    index = Index(text, starts, slots, seed)
    for row in range(count):
        id_ = text, starts[row], starts[row + 1]
        slots[_slot(index, _home(index, *id_), *id_)] = row


@compiled
def _search(fields: _Fields, names: bytes, codes: Int32s, found: Int32s) -> int:
    index, text = Index(*fields), np.frombuffer(names, np.uint8)
    if len(index.text):
        homes = np.empty(min(len(codes), _AT_ONCE), np.int64)
        _look_up(index, text, _starts(text), codes, found, homes)
    else:
        found[:] = UNKNOWN
    unknown = 0
    for at in range(len(found)):
        unknown += found[at] == UNKNOWN
    return unknown


@inner
def _look_up(
    index: Index, text: Bytes, starts: Int64s, names: Int32s, rows: Int32s, homes: Int64s
) -> None:
    for first in range(0, len(rows), _AT_ONCE):
        some = range(first, min(first + _AT_ONCE, len(rows)))
        for at in some:
            homes[at - first] = _home(index, text, starts[names[at]], starts[names[at] + 1])
        # Only fills the cache: with no branch between them, these reads wait side by side.
        for at in some:
            likely = min(index.slots[homes[at - first]], len(index.starts) - 2)
            rows[at] = index.text[index.starts[likely]]
        for at in some:
            slot = _slot(index, homes[at - first], text, starts[names[at]], starts[names[at] + 1])
            rows[at] = index.slots[slot]


@compiled
def _complete(
    fields: _Fields, count: int, names: bytes, codes: Int32s, rows: Int32s, first: int, add: bool
) -> int:
    index, text = Index(*fields), np.frombuffer(names, np.uint8)
    starts, (known, known_starts, slots, _) = _starts(text), fields
    for at, name in enumerate(codes):
        if rows[at] == UNKNOWN:
            start, stop = starts[name], starts[name + 1]
            slot = _slot(index, _home(index, text, start, stop), text, start, stop)
            if slots[slot] == UNKNOWN and add:
                known_starts[count + 1] = known_starts[count] + stop - start
                for step in range(stop - start):
                    known[known_starts[count] + step] = text[start + step]
                slots[slot] = count
                count += 1
            if slots[slot] != UNKNOWN:
                rows[at] = first + slots[slot]
    return count
