"""Sorting a batch of records into stamped events and dead letters."""

from typing import Any, NamedTuple

import numpy as np

from foldin.events import Events, kafka_origins
from foldin.ids import Ids
from foldin.wire.ratings import BadEventError, parse_event
from foldin.wire.record import Record


class DeadLetter(NamedTuple):
    record: Record
    error: BadEventError

    @property
    def headers(self) -> list[tuple[str, Any]]:
        origin = {
            "reason": self.error.reason,
            "detail": self.error.detail,
            "topic": self.record.topic(),
            "partition": self.record.partition(),
            "offset": self.record.offset(),
            "timestamp": self.record.timestamp()[1],
        }
        ours = [(f"foldin.{name}", str(value).encode()) for name, value in origin.items()]
        return [*(self.record.headers() or []), *ours]


def decode(
    records: list[Record], scale: tuple[float, float], now: int
) -> tuple[Events, list[DeadLetter]]:
    fields: list[Any] = []
    dead = []
    for record in records:
        record_time = record.timestamp()[1]
        try:
            fields += parse_event(record.value(), record_time if record_time >= 0 else now, scale)
            fields += record.partition(), record.offset()
        except BadEventError as error:
            dead.append(DeadLetter(record, error))
    users, items, values, times, partitions, offsets = (fields[at::6] for at in range(6))
    origins = kafka_origins(np.array(partitions, np.int64), np.array(offsets, np.int64))
    numbers = np.array(values, np.float32), np.array(times, np.int64), origins
    return Events(Ids.listed(users), Ids.listed(items), *numbers), dead
