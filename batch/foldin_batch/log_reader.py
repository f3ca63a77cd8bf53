"""Reading the log from where a snapshot left off."""

from foldin.events import Events
from foldin.kafka.clients import new_admin
from foldin.kafka.reading import read_spans
from foldin.kafka.topics import check_log, end_offsets, existing
from foldin.settings import Settings
from foldin.store import LogPosition, Manifest
from foldin.wire.log import as_events, unpack


def read_log(settings: Settings, parent: Manifest | None) -> tuple[Events, LogPosition]:
    """Both copies of everything that the parent lacks, and the position that this leads to."""
    admin = new_admin(settings)
    log = existing(admin, settings.names.log)
    if parent and parent.log:
        check_log(log, parent)
    ends = end_offsets(admin, log)
    starts = parent.log.offsets if parent and parent.log else [0] * len(ends)
    records = read_spans(settings, log.name, dict(enumerate(map(range, starts, ends))))
    return as_events([unpack(record).record for record in records]), LogPosition(log.id, ends)
