"""How far the stream has got, as anyone can tell from its committed offsets."""

from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AdminClient

from foldin.kafka.clients import new_consumer
from foldin.kafka.retry import committed
from foldin.kafka.topics import Topic, describe, end_offsets
from foldin.settings import Settings
from foldin.wire.checkpoint import Checkpoint


class Progress:
    def __init__(self, settings: Settings, admin: AdminClient) -> None:
        self._settings, self._admin = settings, admin
        self._observers: dict[str, Consumer] = {}  # of groups, which they never join

    def close(self) -> None:
        for observer in self._observers.values():
            observer.close()

    def commits(self, group: str, topic: Topic) -> list[TopicPartition]:
        if group not in self._observers:
            observer = new_consumer(self._settings, group, isolation_level="read_uncommitted")
            self._observers[group] = observer
        partitions = [TopicPartition(topic.name, number) for number in range(topic.partitions)]
        return committed(self._observers[group], partitions)

    def lag(self, group: str, topic: Topic) -> int:
        ends, commits = end_offsets(self._admin, topic), self.commits(group, topic)
        return sum(max(0, ends[at.partition] - max(0, at.offset)) for at in commits)

    def caught_up(self, model: int) -> bool:
        """Whether every event so far is committed, and every shard has all of this model out."""
        names = self._settings.names
        ratings, log = describe(self._admin, names.ratings), describe(self._admin, names.log)
        if not (ratings and log) or self.lag(names.intake_group, ratings):
            return False
        found = [Checkpoint.decode(at.metadata) for at in self.commits(names.fold_group, log)]
        complete = all(at and at.complete and at.model == model for at in found)
        return complete and not self.lag(names.fold_group, log)
