"""Reading the log from where a snapshot left off."""

from collections.abc import Iterator

from confluent_kafka.admin import AdminClient

from foldin.kafka.reading import read_spans
from foldin.kafka.topics import check_position, end_offsets, existing, start_offsets
from foldin.settings import Settings
from foldin.store import LogPosition
from foldin.wire.log import Entry, unpack


def read_log(
    settings: Settings, admin: AdminClient, start: LogPosition | None, from_earliest: bool = False
) -> tuple[Iterator[Entry], LogPosition]:
    """Both copies of everything from `start` on, and the position that this leads to."""
    log = existing(admin, settings.names.log)
    if from_earliest:
        start = LogPosition(log.id, start_offsets(admin, log))
    start = start or LogPosition(log.id, [0] * log.partitions)
    check_position(log, start)
    ends = end_offsets(admin, log)
    records = read_spans(settings, log.name, dict(enumerate(map(range, start.offsets, ends))))
    return map(unpack, records), LogPosition(log.id, ends)
