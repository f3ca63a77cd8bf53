"""How far the stream has got, as anyone can tell from its committed offsets."""

from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.admin import AdminClient

from foldin.kafka.clients import TIMEOUT
from foldin.kafka.topics import Topic, describe, end_offsets
from foldin.settings import Names
from foldin.wire.checkpoint import Checkpoint


def commits(admin: AdminClient, group: str, topic: Topic) -> list[TopicPartition]:
    partitions = [TopicPartition(topic.name, number) for number in range(topic.partitions)]
    asked = [ConsumerGroupTopicPartitions(group, partitions)]
    answer = admin.list_consumer_group_offsets(asked, request_timeout=TIMEOUT)[group].result()
    return list(answer.topic_partitions)


def lag(admin: AdminClient, group: str, topic: Topic) -> int:
    ends = end_offsets(admin, topic)
    return sum(
        max(0, ends[at.partition] - max(0, at.offset)) for at in commits(admin, group, topic)
    )


def caught_up(admin: AdminClient, names: Names, model: int) -> bool:
    """Whether every event so far is committed, and every shard has published all of this model."""
    ratings, log = describe(admin, names.ratings), describe(admin, names.log)
    if not (ratings and log) or lag(admin, names.intake_group, ratings):
        return False
    checkpoints = (Checkpoint.decode(at.metadata) for at in commits(admin, names.fold_group, log))
    complete = all(found and found.complete and found.model == model for found in checkpoints)
    return complete and not lag(admin, names.fold_group, log)
