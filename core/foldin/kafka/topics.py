"""Finding out what a topic is, and where its partitions start and end."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, ConfigResource, OffsetSpec

from foldin.errors import StreamError
from foldin.kafka.retry import TIMEOUT, Answer, explained, is_denial, patiently
from foldin.store import LogPosition, Manifest


class Topic(NamedTuple):
    name: str
    id: str  # a topic made again under the same name gets another
    partitions: int
    replicas: int


def describe(admin: AdminClient, name: str, wait: float = 0) -> Topic | None:
    asked = TopicCollection([name])
    try:
        found = _once_known(
            lambda: admin.describe_topics(asked, request_timeout=TIMEOUT)[name].result(), wait
        )
    except KafkaException as failure:
        error = failure.args[0]
        if error.code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            return None
        if is_denial(error):
            raise StreamError(f"cannot use the topic {name}: {explained(error)}") from None
        raise
    replicas = min(len(partition.replicas) for partition in found.partitions)
    return Topic(name, str(found.topic_id), len(found.partitions), replicas)


def existing(admin: AdminClient, name: str) -> Topic:
    if topic := describe(admin, name, wait=2):
        return topic
    raise StreamError(f"there is no topic {name}: run foldin stream first")


def _once_known(ask: Callable[[], Answer], wait: float = TIMEOUT) -> Answer:
    """Brokers learn of a new topic one after the other."""
    deadline = time.monotonic() + wait
    while True:
        try:
            return patiently(ask)
        except KafkaException as failure:
            unknown = failure.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART
            if not unknown or time.monotonic() >= deadline:
                raise
        time.sleep(0.02)


def config_of(admin: AdminClient, topic: Topic) -> dict[str, str]:
    asked = ConfigResource(ConfigResource.Type.TOPIC, topic.name)
    entries = _once_known(
        lambda: admin.describe_configs([asked], request_timeout=TIMEOUT)[asked].result()
    )
    return {name: entry.value for name, entry in entries.items()}


def start_offsets(admin: AdminClient, topic: Topic) -> list[int]:
    return _offsets(admin, topic, OffsetSpec.earliest(), IsolationLevel.READ_UNCOMMITTED)


def end_offsets(admin: AdminClient, topic: Topic, committed: bool = False) -> list[int]:
    """The offset after each partition's last record or, if `committed`, of an open transaction."""
    level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
    return _offsets(admin, topic, OffsetSpec.latest(), level)


def _offsets(admin: AdminClient, topic: Topic, which: Any, level: IsolationLevel) -> list[int]:
    asked = {TopicPartition(topic.name, at): which for at in range(topic.partitions)}

    def ask() -> list[int]:
        found = admin.list_offsets(asked, isolation_level=level, request_timeout=TIMEOUT)
        return [found[partition].result().offset for partition in asked]

    return _once_known(ask)


def check_position(log: Topic, position: LogPosition) -> None:
    """Offsets mean something only in the log that they came from."""
    if position.topic_id != log.id:
        raise StreamError(
            f"this store belongs to another log than {log.name}: use the --bootstrap and --prefix "
            "that it was retrained with or, if that log is gone, run foldin retrain --new-log"
        )
    if len(position.offsets) != log.partitions:
        raise StreamError(
            f"{log.name} has been given more partitions: run foldin retrain --new-log"
        )


def check_log(log: Topic, manifest: Manifest) -> None:
    if manifest.log:
        check_position(log, manifest.log)
    if manifest.shards != log.partitions:
        raise StreamError(
            f"model {manifest.model} has {manifest.shards} shards but {log.name} has "
            f"{log.partitions} partitions: run foldin retrain"
        )
