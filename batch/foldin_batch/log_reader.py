"""Reading the log from where a snapshot left off."""

from collections.abc import Iterator

from confluent_kafka.admin import AdminClient

from foldin.events import Events
from foldin.kafka.reading import read_spans
from foldin.kafka.topics import check_position, end_offsets, existing, start_offsets
from foldin.settings import Settings
from foldin.store import LogPosition
from foldin.wire.log import Entry, as_events, unpack

Spans = dict[int, range]


def unread(
    settings: Settings, admin: AdminClient, start: LogPosition | None, from_earliest: bool = False
) -> tuple[Spans, LogPosition]:
    """The offsets of everything from `start` on, and the position that this leads to."""
    log = existing(admin, settings.names.log)
    if from_earliest:
        start = LogPosition(log.id, start_offsets(admin, log))
    start = start or LogPosition(log.id, [0] * log.partitions)
    check_position(log, start)
    ends = end_offsets(admin, log)
    return dict(enumerate(map(range, start.offsets, ends))), LogPosition(log.id, ends)


def entries_in(settings: Settings, spans: Spans) -> Iterator[Entry]:
    """Both copies of each event."""
    return map(unpack, read_spans(settings, settings.names.log, spans))


def events_in(settings: Settings, spans: Spans) -> Events:
    return as_events([entry.record for entry in entries_in(settings.on_arrival(), spans)])
