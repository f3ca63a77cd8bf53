"""The topics that foldin needs: creating them, and finding out what they are."""

import time
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from foldin.errors import StreamError
from foldin.kafka.clients import LARGEST_MESSAGE
from foldin.kafka.retry import TIMEOUT, patiently
from foldin.settings import Names
from foldin.store import Manifest


class TopicSpec(NamedTuple):
    partitions: int
    config: dict[str, str]


class Topic(NamedTuple):
    name: str
    id: str  # a topic made again under the same name gets another
    partitions: int


def topic_specs(names: Names, shards: int) -> dict[str, TopicSpec]:
    kept = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
    compacted = {"cleanup.policy": "compact", "segment.bytes": str(128 << 20)}
    return {
        names.ratings: TopicSpec(4, {}),
        names.dead_letters: TopicSpec(1, kept | {"max.message.bytes": str(LARGEST_MESSAGE)}),
        names.log: TopicSpec(shards, kept),
        names.factors: TopicSpec(shards, compacted),
        names.models: TopicSpec(1, compacted),
    }


def describe(admin: AdminClient, name: str) -> Topic | None:
    asked = TopicCollection([name])
    try:
        found = patiently(
            lambda: admin.describe_topics(asked, request_timeout=TIMEOUT)[name].result()
        )
    except KafkaException as error:
        if error.args[0].code() == KafkaError.UNKNOWN_TOPIC_OR_PART:
            return None
        raise
    return Topic(name, str(found.topic_id), len(found.partitions))


def ensure_topic(admin: AdminClient, name: str, spec: TopicSpec) -> Topic:
    """The topic as it is or, if there is none, as specified."""
    if topic := describe(admin, name):
        return topic
    replicas = min(3, len(admin.list_topics(timeout=TIMEOUT).brokers))
    config = spec.config | {"min.insync.replicas": str(max(1, replicas - 1))}
    try:
        admin.create_topics([NewTopic(name, spec.partitions, replicas, config=config)])[
            name
        ].result()
    except KafkaException as error:
        if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise StreamError(f"cannot create the topic {name}: {error.args[0].str()}") from None
    deadline = time.monotonic() + TIMEOUT
    while not (topic := describe(admin, name)):
        if time.monotonic() > deadline:
            raise StreamError(f"the topic {name} was created but has not appeared")
        time.sleep(0.02)
    return topic


def end_offsets(admin: AdminClient, topic: Topic) -> list[int]:
    """The offset after the last record of each partition, committed or not."""
    asked = {TopicPartition(topic.name, at): OffsetSpec.latest() for at in range(topic.partitions)}

    def ask() -> list[int]:
        found = admin.list_offsets(asked, request_timeout=TIMEOUT)
        return [found[partition].result().offset for partition in asked]

    return patiently(ask)


def check_log(log: Topic, manifest: Manifest) -> None:
    """Offsets and shards mean something only in the log that they came from."""
    if manifest.log and manifest.log.topic_id != log.id:
        raise StreamError(
            f"this store belongs to another log than {log.name}: "
            "use the --bootstrap and --prefix that it was retrained with"
        )
    if manifest.shards != log.partitions:
        raise StreamError(
            f"model {manifest.model} has {manifest.shards} shards but {log.name} has "
            f"{log.partitions} partitions: run foldin retrain"
        )
