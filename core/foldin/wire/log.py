"""Records of the log: many checked, stamped ratings, as columns in MessagePack."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice, pairwise, repeat
from typing import Any, NamedTuple

import msgspec
import numpy as np

from foldin.arrays import Int64s
from foldin.errors import StreamError
from foldin.events import Events, Forgets, latest_forgets
from foldin.ids import KINDS, Ids, Kind
from foldin.index import taken
from foldin.packed import PackedNames, packed
from foldin.sharding import shards_of
from foldin.wire.record import Record

FORMAT = 1
_MOST_BYTES = 250_000
_MOST_FORGETS = 100
_Column = tuple[Any, Sequence[int]]  # its data, and where each row starts


class LogRecord(msgspec.Struct, omit_defaults=True, gc=False):
    """Events for one shard, which owns their users or, by `kind`, their items."""

    format: int
    kind: Kind
    users: bytes  # packed
    items: bytes
    values: bytes  # little-endian float32, NaN for a delete
    times: bytes  # little-endian int64
    origins: bytes  # little-endian int64
    sent: int = 0  # when the oldest record that intake read with these was, if that is known
    forgets: Forgets = {}


class Entry(NamedTuple):
    shard: int
    offset: int
    record: LogRecord


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(LogRecord).decode


def pack(events: Events, shards: int, sent: int = 0) -> Iterator[tuple[int, bytes]]:
    """Each event twice: for the shard of its user and for the shard of its item."""
    names = {kind: PackedNames(packed(events.ids(kind).names)) for kind in KINDS}
    for kind in KINDS:
        shard_of = shards_of(names[kind], shards)[events.ids(kind).codes].astype(np.int16)
        order = np.argsort(shard_of, kind="stable")
        encoded = partial(_encoded, kind, sent, _columns(events, names, order))
        bounds = shard_of[order].searchsorted(np.arange(shards + 1)).tolist()
        for shard, (start, end) in enumerate(pairwise(bounds)):
            if start < end:
                yield from zip(repeat(shard), encoded(start, end))
    yield from _pack_forgets(events.forgets, shards, sent)


def _columns(events: Events, names: dict[Kind, PackedNames], order: Int64s) -> list[_Column]:
    ids = (taken(np.frombuffer(names[k].data, np.uint8), events.ids(k).codes[order]) for k in KINDS)
    numbers = (column[order] for column in events.numbers)
    return [
        *((text.data, starts.data) for text, starts in ids),
        *((column.data, range(len(order) + 1)) for column in numbers),
    ]


def _encoded(
    kind: Kind, sent: int, columns: list[_Column], start: int, end: int
) -> Iterator[bytes]:
    """In halves, if it is too large."""
    users, items, values, times, origins = (data[at[start] : at[end]] for data, at in columns)
    data = _encode(LogRecord(FORMAT, kind, users, items, values, times, origins, sent))
    if len(data) <= _MOST_BYTES:
        yield data
    else:
        for half in pairwise([start, (start + end) // 2, end]):
            yield from _encoded(kind, sent, columns, *half)


def _pack_forgets(forgets: Forgets, shards: int, sent: int) -> Iterator[tuple[int, bytes]]:
    """For every shard, since any may have an item that the user rated."""
    waiting = iter(forgets.items())
    while some := dict(islice(waiting, _MOST_FORGETS)):
        for kind in KINDS:
            data = _encode(LogRecord(FORMAT, kind, b"", b"", b"", b"", b"", sent, some))
            owners = (
                set(shards_of(list(some), shards).tolist()) if kind == "user" else range(shards)
            )
            yield from ((shard, data) for shard in owners)


def unpack(message: Record) -> Entry:
    shard, offset = message.partition(), message.offset()
    try:
        record = _decode(message.value() or b"")
        if record.format == FORMAT:
            return Entry(shard, offset, record)
        problem = f"it has format {record.format}; upgrade foldin"
    except ValueError as error:
        problem = f"foldin did not write it ({error})"
    raise StreamError(f"cannot read offset {offset} of {message.topic()}/{shard}: {problem}")


def count_events(entries: Iterable[Entry]) -> int:
    """Copies of them."""
    return sum(len(record.values) // 4 + len(record.forgets) for *_, record in entries)


def as_events(records: list[LogRecord]) -> Events:
    def numbers(columns: Iterable[bytes], dtype: str) -> Any:
        return np.frombuffer(bytearray().join(columns), dtype)

    return Events(
        Ids.listed(PackedNames(b"".join(record.users for record in records))),
        Ids.listed(PackedNames(b"".join(record.items for record in records))),
        numbers((record.values for record in records), "<f4"),
        numbers((record.times for record in records), "<i8"),
        numbers((record.origins for record in records), "<i8"),
        latest_forgets(record.forgets for record in records if record.forgets),
    )
