"""Writing records so that none is dropped unnoticed."""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from foldin.errors import StreamError
from foldin.kafka.clients import new_producer
from foldin.kafka.retry import explained, has_waited_enough
from foldin.settings import Settings


class Sender:
    """A producer whose `flush` fails unless Kafka has everything."""

    def __init__(self, settings: Settings, **required: Any) -> None:
        self._failures: list[str] = []
        self.producer = new_producer(settings, on_delivery=self._note, **required)

    def _note(self, error: KafkaError | None, message: Message) -> None:
        if error:
            self._failures.append(f"could not write to {message.topic()}: {explained(error)}")

    def flush(self) -> None:
        started = time.monotonic()
        while self.producer.flush(0.5):
            _go_on_waiting(started)
        if self._failures:
            raise StreamError(self._failures[0])


class Announcer:
    """For news that is soon outdated: it never waits, and what cannot be delivered is dropped."""

    def __init__(self, settings: Settings) -> None:
        self._producer = new_producer(settings, message_timeout_ms=30_000, linger_ms=0)

    def announce(self, topic: str, value: bytes) -> None:
        with suppress(BufferError, KafkaException):
            self._producer.poll(0)
            self._producer.produce(topic, value, partition=0)


def send(
    producer: Producer,
    topic: str,
    records: Iterable[tuple[str | bytes | None, bytes | None]],
    partition: int = -1,
    **options: Any,
) -> None:
    """Queue keys and values, waiting for room when the queue is full."""
    for key, value in records:
        started = 0.0
        while True:
            try:
                producer.produce(topic, value, key, partition, **options)
                break
            except BufferError:
                _go_on_waiting(started := started or time.monotonic())
                producer.poll(0.005)


def _go_on_waiting(since: float) -> None:
    if has_waited_enough(since):
        raise StreamError("gave up waiting for Kafka to take what was sent")
