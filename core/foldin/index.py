"""Finding the rows of packed ids, in a hash table that needs no Python object for any."""

import secrets
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foldin.arrays import Int32s, Int64s
from foldin.compiled import compiled, inner
from foldin.packed import END

Bytes = NDArray[np.uint8]
UNKNOWN = np.iinfo(np.int32).max
_MIXER = 0x1E3779B97F4A7C15
_AT_ONCE = 256


class Index(NamedTuple):
    text: Bytes
    starts: Int64s
    slots: Int32s  # rows, at their hash or the first free slot after it
    seed: int  # so that nobody can choose ids that collide

    @classmethod
    def of(cls, distinct: bytes) -> "Index":
        text = np.frombuffer(distinct, np.uint8)
        starts = _starts(text)
        slots = np.full(2 << len(starts).bit_length(), UNKNOWN, np.int32)
        index = cls(text, starts, slots, secrets.randbits(62))
        _fill(index)
        return index

    def find(self, ids: bytes) -> tuple[Int32s, Int64s]:
        """Each id's row or UNKNOWN, and where in the bytes each id starts."""
        return _find(*self, np.frombuffer(ids, np.uint8))


@compiled
def _starts(text: Bytes) -> Int64s:
    starts, count = np.zeros(np.count_nonzero(text == END) + 1, np.int64), 0
    for at in range(len(text)):
        if text[at] == END:
            count += 1
            starts[count] = at + 1
    return starts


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
def _fill(index: Index) -> None:
    for row in range(len(index.starts) - 1):
        id_ = index.text, index.starts[row], index.starts[row + 1]
        index.slots[_slot(index, _home(index, *id_), *id_)] = row


@compiled
def _find(
    known: Bytes, known_starts: Int64s, slots: Int32s, seed: int, text: Bytes
) -> tuple[Int32s, Int64s]:
    starts = _starts(text)
    rows, homes = np.full(len(starts) - 1, UNKNOWN, np.int32), np.empty(_AT_ONCE, np.int64)
    if len(known):
        _look_up(Index(known, known_starts, slots, seed), text, starts, rows, homes)
    return rows, starts


@inner
def _look_up(index: Index, text: Bytes, starts: Int64s, rows: Int32s, homes: Int64s) -> None:
    for first in range(0, len(rows), _AT_ONCE):
        some = range(first, min(first + _AT_ONCE, len(rows)))
        for at in some:
            homes[at - first] = _home(index, text, starts[at], starts[at + 1])
        # Only fills the cache: with no branch between them, these reads wait side by side.
        for at in some:
            likely = min(index.slots[homes[at - first]], len(index.starts) - 2)
            rows[at] = index.text[index.starts[likely]]
        for at in some:
            slot = _slot(index, homes[at - first], text, starts[at], starts[at + 1])
            rows[at] = index.slots[slot]
