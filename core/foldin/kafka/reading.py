"""Reading records: those that have arrived, or all between two offsets."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from typing import cast

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import AdminClient

from foldin.errors import StreamError
from foldin.kafka.clients import new_consumer, warn_of
from foldin.kafka.retry import has_waited_enough, is_denial
from foldin.kafka.topics import Topic, end_offsets, start_offsets
from foldin.settings import Settings
from foldin.wire.record import Record


class RecordsGoneError(StreamError):
    """A partition no longer has the offset that was to be read next."""


def receive(
    consumer: Consumer, most: int, wait: float, at_end: Callable[[Record], object] = id
) -> list[Record]:
    """Wait for one record, then take only those that have already arrived."""
    first = consumer.poll(wait)
    messages = (
        [] if first is None else [first, *(consumer.consume(most - 1, 0) if most > 1 else [])]
    )
    if any(map(Message.error, messages)):
        messages = [message for message in messages if _is_record(message, at_end)]
    return cast(list[Record], messages)


def _is_record(message: Message, at_end: Callable[[Record], object]) -> bool:
    """Raises for an error that librdkafka will not get over by itself."""
    error = message.error()
    if error is None:
        return True
    if error.code() == KafkaError._AUTO_OFFSET_RESET:
        raise RecordsGoneError(
            f"partition {message.partition()} of {message.topic()} no longer has the records that "
            f"were to be read next: {error.str()}"
        )
    if error.fatal() or is_denial(error) or error.code() == KafkaError._BAD_COMPRESSION:
        raise KafkaException(error)  # librdkafka would skip a batch that it cannot decompress
    if error.code() == KafkaError._PARTITION_EOF:
        at_end(cast(Record, message))
    else:
        warn_of(error)
    return False


def assign_at(consumer: Consumer, starts: Mapping[str, list[int]]) -> None:
    """By topic. Given OFFSET_BEGINNING or OFFSET_END instead, librdkafka waits half a second."""
    consumer.assign(
        [TopicPartition(topic, *start) for topic in starts for start in enumerate(starts[topic])]
    )


def read_spans(settings: Settings, topic: str, spans: Mapping[int, range]) -> Iterator[Record]:
    """The committed records at these offsets of each partition."""
    ends = {partition: span.stop for partition, span in spans.items() if span.start != span.stop}
    if not ends:
        return
    unread = set(ends)

    def at_end(marker: Record) -> None:
        if marker.offset() >= ends[marker.partition()]:
            unread.discard(marker.partition())

    reader = new_consumer(settings, settings.names.reader_group, enable_partition_eof=True)
    with closing(reader):
        reader.assign([TopicPartition(topic, at, spans[at].start) for at in ends])
        heard = time.monotonic()
        while unread:
            if has_waited_enough(heard):
                raise StreamError(f"Kafka stopped answering while {topic} was being read")
            for record in receive(reader, 1000, 0.5, at_end):
                left = ends[record.partition()] - record.offset()
                if left <= 1:
                    unread.discard(record.partition())
                if left > 0:
                    yield record
                    heard = time.monotonic()


def read_all(settings: Settings, admin: AdminClient, topic: Topic) -> Iterator[Record]:
    """Everything that is committed now."""
    spans = map(range, start_offsets(admin, topic), end_offsets(admin, topic, committed=True))
    return read_spans(settings, topic.name, dict(enumerate(spans)))


def cached_lag(consumer: Consumer, topic: str, positions: Mapping[int, int]) -> int:
    """From the ends that the latest fetches reported, so that it costs no request."""
    return sum(
        max(0, consumer.get_watermark_offsets(TopicPartition(topic, at), cached=True)[1] - position)
        for at, position in positions.items()
    )
