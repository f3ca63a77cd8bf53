"""Reading the log from where a snapshot left off."""

import time
from contextlib import closing

from confluent_kafka import TopicPartition

from foldin.errors import StreamError
from foldin.events import Events
from foldin.kafka.clients import new_admin, new_consumer, receive
from foldin.kafka.topics import check_log, describe, end_offsets
from foldin.settings import Settings
from foldin.store import LogPosition, Manifest
from foldin.wire.log import as_events, unpack

_SILENCE_SECONDS = 60


def read_log(settings: Settings, parent: Manifest | None) -> tuple[Events, LogPosition]:
    """Both copies of everything that the parent lacks, and the position that this leads to."""
    admin = new_admin(settings)
    log = describe(admin, settings.names.log)
    if log is None:
        raise StreamError(f"there is no topic {settings.names.log}: run foldin stream first")
    if parent and parent.log:
        check_log(log, parent)
    ends = end_offsets(admin, log)
    starts = parent.log.offsets if parent and parent.log else [0] * len(ends)
    unread = {shard for shard, end in enumerate(ends) if starts[shard] != end}

    records = []
    with closing(new_consumer(settings, settings.names.reader_group)) as consumer:
        consumer.assign([TopicPartition(log.name, shard, starts[shard]) for shard in unread])
        heard = time.monotonic()
        while unread:
            if time.monotonic() - heard > _SILENCE_SECONDS:
                raise StreamError(f"Kafka stopped answering while {log.name} was being read")
            for shard, offset, record in map(unpack, receive(consumer, 1000, wait=0.5)):
                if shard in unread:
                    records.append(record)
                    heard = time.monotonic()
                    if offset + 1 >= ends[shard]:
                        unread.remove(shard)
    return as_events(records), LogPosition(log.id, ends)
