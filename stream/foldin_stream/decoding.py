"""Sorting a batch of records into stamped events and dead letters."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from foldin.events import Events, kafka_places, stamps
from foldin.ids import Ids
from foldin.scale import Scale
from foldin.settings import Settings
from foldin.store import Manifest
from foldin.wire.ratings import ANY_FLOAT32, BadEventError, parse_event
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


def accepted_scale(settings: Settings, manifest: Manifest | None) -> Scale:
    return settings.scale or (manifest.facts.accepted_scale if manifest else None) or ANY_FLOAT32


def decode(records: Sequence[Record], scale: Scale, now: int) -> tuple[Events, list[DeadLetter]]:
    fields: list[Any] = []
    dead = []
    for record in records:
        sent = record.timestamp()[1]
        sent = sent if sent >= 0 else now
        try:
            fields += parse_event(record.value(), sent, scale)
            fields += sent, record.partition(), record.offset()
        except BadEventError as error:
            dead.append(DeadLetter(record, error))
    users, items, values = fields[0::7], fields[1::7], np.array(fields[2::7], np.float32)
    times, sent_times, partitions, offsets = (
        np.array(fields[at::7], np.int64) for at in range(3, 7)
    )
    numbers = values, *stamps(times, kafka_places(partitions, offsets), sent_times)
    return Events(Ids.listed(users), Ids.listed(items), *numbers), dead
