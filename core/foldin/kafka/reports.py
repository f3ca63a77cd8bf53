"""Reading the latest report."""

from contextlib import suppress

from confluent_kafka.admin import AdminClient

from foldin.kafka.reading import read_spans
from foldin.kafka.topics import describe, end_offsets, start_offsets
from foldin.settings import Settings
from foldin.wire.reports import Report, decode_report


def latest_report(settings: Settings, admin: AdminClient) -> Report | None:
    if topic := describe(admin, settings.names.reports):
        held = range(start_offsets(admin, topic)[0], end_offsets(admin, topic)[0])
        for record in list(read_spans(settings, topic.name, {0: held[-1:]})):
            with suppress(ValueError):  # foldin did not write it
                return decode_report(record.value() or b"")
    return None
