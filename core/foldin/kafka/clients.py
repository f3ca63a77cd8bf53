"""Kafka clients, set up for low latency and for losing nothing."""

import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from foldin.errors import StreamError
from foldin.settings import Settings
from foldin.wire.record import Record

LARGEST_MESSAGE = 100_000_000
_log = logging.getLogger("foldin.kafka")


def _configuration(settings: Settings, defaults: dict[str, Any], **required: Any) -> dict[str, Any]:
    """The user's settings win over our defaults, but not over what correctness requires."""
    common = {
        "bootstrap.servers": settings.bootstrap,
        "client.id": "foldin",
        "retry.backoff.ms": 5,
        "reconnect.backoff.max.ms": 2000,
        "log_level": 0,
        "error_cb": lambda error: _log.warning("Kafka: %s", error.str()),
    }
    dotted = {name.replace("_", "."): value for name, value in required.items()}
    return common | defaults | settings.kafka | dotted


def new_admin(settings: Settings) -> AdminClient:
    """A client that has reached the cluster."""
    errors: list[KafkaError] = []
    admin = AdminClient(_configuration(settings, {"error_cb": errors.append}))
    try:
        admin.list_topics(timeout=5)
    except KafkaException:
        admin.poll(0)
        causes = [error.str() for error in errors if error.code() != KafkaError._ALL_BROKERS_DOWN]
        cause = causes[-1].rpartition("/bootstrap: ")[2] if causes else "no answer"
        raise StreamError(
            f"cannot reach Kafka at {settings.bootstrap} ({cause}); foldin broker runs a local one"
        ) from None
    return admin


def new_consumer(settings: Settings, group: str, **required: Any) -> Consumer:
    defaults = {
        "session.timeout.ms": 10_000,
        "heartbeat.interval.ms": 500,
        "fetch.wait.max.ms": 100,
        "fetch.queue.backoff.ms": 10,
    }
    safe = {
        "group_id": group,
        "enable_auto_commit": False,
        "isolation_level": "read_committed",
        "auto_offset_reset": "error",
    }
    return Consumer(_configuration(settings, defaults, **safe | required))


def new_producer(
    settings: Settings, on_delivery: Callable[..., None] | None = None, **required: Any
) -> Producer:
    defaults: dict[str, Any] = {"partitioner": "murmur2_random", "linger.ms": 20}
    if on_delivery:
        defaults |= {"on_delivery": on_delivery, "delivery.report.only.error": True}
    return Producer(_configuration(settings, defaults, enable_idempotence=True, **required))


class Sender:
    """A producer whose `flush` fails unless Kafka has everything."""

    def __init__(self, settings: Settings, **required: Any) -> None:
        self._failures: list[str] = []
        self.producer = new_producer(settings, on_delivery=self._note, **required)

    def _note(self, error: KafkaError | None, message: Message) -> None:
        if error:
            self._failures.append(f"could not write to {message.topic()}: {error.str()}")

    def flush(self) -> None:
        while self.producer.flush(0.5):
            pass
        if self._failures:
            raise StreamError(self._failures[0])


def send(
    producer: Producer,
    topic: str,
    records: Iterable[tuple[str | bytes | None, bytes | None]],
    partition: int = -1,
    **options: Any,
) -> None:
    """Queue keys and values, waiting for room when the queue is full."""
    for key, value in records:
        while True:
            try:
                producer.produce(topic, value, key, partition, **options)
                break
            except BufferError:
                producer.poll(0.005)


def receive(consumer: Consumer, most: int, wait: float) -> list[Record]:
    """Wait for one record, then take only those that have already arrived."""
    first = consumer.poll(wait)
    messages = (
        [] if first is None else [first, *(consumer.consume(most - 1, 0) if most > 1 else [])]
    )
    if any(map(Message.error, messages)):
        messages = list(filter(_is_record, messages))
    return cast(list[Record], messages)


def _is_record(message: Message) -> bool:
    """Raises for an error that librdkafka will not get over by itself."""
    error = message.error()
    if error is None:
        return True
    if error.code() == KafkaError._AUTO_OFFSET_RESET:
        raise StreamError(
            f"partition {message.partition()} of {message.topic()} no longer has the records that "
            f"were to be read next: {error.str()}"
        )
    if error.fatal():
        raise KafkaException(error)
    _log.warning("Kafka: %s", error.str())
    return False


def cached_lag(consumer: Consumer, topic: str, positions: Mapping[int, int]) -> int:
    """From the ends that the latest fetches reported, so that it costs no request."""
    return sum(
        max(0, consumer.get_watermark_offsets(TopicPartition(topic, at), cached=True)[1] - position)
        for at, position in positions.items()
    )
