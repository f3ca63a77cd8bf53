"""Spreading ids over shards by CRC-32."""

from collections.abc import Iterable, Sequence
from zlib import crc32

import numpy as np

from foldin.arrays import Int32s, Int64s
from foldin.compiled import compiled
from foldin.ids import Ids
from foldin.index import Bytes, Index
from foldin.packed import END, packed

_ONES = 0xFFFFFFFF
_REMAINDERS = np.array([crc32(bytes([byte]), _ONES) ^ _ONES for byte in range(256)])


def shards_of(ids: Sequence[str], shards: int) -> Int64s:
    """Shards are equal ranges of the hash, so ids in hash order are in shard order."""
    return _hashes(np.frombuffer(packed(ids), np.uint8)) * shards >> 32


def in_hash_order(ids: Iterable[str]) -> list[str]:
    distinct = sorted(set(ids))
    order = np.argsort(_hashes(np.frombuffer(packed(distinct), np.uint8)), kind="stable")
    return [distinct[at] for at in order.tolist()]


def numbered(column: Ids) -> tuple[list[str], Int32s]:
    """The distinct ids in hash order, and the column as positions among them."""
    ids = in_hash_order(column.distinct())
    return ids, Index.of(packed(ids)).find(column)


@compiled
def _hashes(text: Bytes) -> Int64s:
    hashes, count, running = np.empty(np.count_nonzero(text == END), np.int64), 0, _ONES
    for byte in text:
        hashes[np.uintp(count)] = running ^ _ONES
        count += byte == END
        running = _ONES if byte == END else _REMAINDERS[(running ^ byte) & 0xFF] ^ running >> 8
    return hashes
