"""What foldin needs of a cluster: topics, their settings, and permissions."""

from typing import Literal, NamedTuple

from foldin.settings import Names

USUAL_LARGEST = 1_048_588  # Kafka's default max.message.bytes
_BATCH_BYTES = 1_000_000  # librdkafka's default batch.size
_DEAD_LETTER_HEADERS = 65_536
_KEPT = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}
_COMPACTED = {"cleanup.policy": "compact"}
_A_WEEK = {"retention.ms": 604_800_000, "retention.bytes": 1 << 30, "segment.bytes": 64 << 20}
_CLEAN_ELECTIONS = {"unclean.leader.election.enable": "false"}


class TopicSpec(NamedTuple):
    partitions: int
    replicas: int
    exactly: dict[str, str]
    at_least: dict[str, int]
    preferred: dict[str, int]

    @property
    def config(self) -> dict[str, str]:
        """What to create the topic with."""
        settings = self.exactly | self.at_least | self.preferred
        return {name: str(value) for name, value in settings.items()}

    def corrections(self, config: dict[str, str]) -> dict[str, str]:
        """The safe value for each setting that has an unsafe one. A cluster may hide some."""
        wrong = [name for name, value in self.exactly.items() if config.get(name, value) != value]
        wrong += [name for name, low in self.at_least.items() if int(config.get(name, low)) < low]
        return {name: self.config[name] for name in wrong}


class Grant(NamedTuple):
    resource: Literal["topic", "group", "transactional-id"]
    name: str
    operations: tuple[str, ...]
    pattern: Literal["literal", "prefixed"] = "literal"


def topic_specs(
    names: Names, shards: int, replicas: int, largest_rating: int = USUAL_LARGEST
) -> dict[str, TopicSpec]:
    """`largest_rating` is the ratings topic's max.message.bytes."""
    in_sync = {"min.insync.replicas": min(2, max(1, replicas - 1))}

    def own(partitions: int, policy: dict[str, str], least: int, largest: int) -> TopicSpec:
        preferred = {"max.message.bytes": largest}
        if policy is _COMPACTED:
            preferred["segment.bytes"] = 64 << 20  # only closed segments are compacted
        at_least = in_sync | {"max.message.bytes": least}
        return TopicSpec(partitions, replicas, policy | _CLEAN_ELECTIONS, at_least, preferred)

    passing = TopicSpec(1, replicas, {"cleanup.policy": "delete"}, {}, _A_WEEK | in_sync)
    letter = max(largest_rating, _BATCH_BYTES) + _DEAD_LETTER_HEADERS
    return {
        names.ratings: TopicSpec(4, replicas, {}, {}, in_sync),
        # Twice the room, for a record that its producer compressed better than we do.
        names.dead_letters: own(1, _KEPT, letter, min(2 * letter, 2**31 - 1)),
        names.log: own(shards, _KEPT, _BATCH_BYTES, USUAL_LARGEST),
        names.bookmarks: own(1, _COMPACTED, _BATCH_BYTES, USUAL_LARGEST),
        names.factors: own(shards, _COMPACTED, _BATCH_BYTES, USUAL_LARGEST),
        names.models: own(1, _COMPACTED, _BATCH_BYTES, USUAL_LARGEST),
        names.stats: passing,
        names.reports: passing,
    }


def grants(names: Names) -> list[Grant]:
    """Enough for every command but those that send ratings, once the topics exist."""
    own = list(topic_specs(names, 1, 1))[1:]
    return [
        Grant("topic", names.ratings, ("Read", "DescribeConfigs")),
        *(Grant("topic", name, ("Read", "Write", "DescribeConfigs")) for name in own),
        Grant("topic", names.log, ("Delete",)),  # to trim it
        Grant("group", names.intake_group, ("Read",)),
        Grant("group", names.fold_group, ("Read",)),
        Grant("group", names.reader_group, ("Describe",)),
        Grant("transactional-id", names.transactions, ("Write",), "prefixed"),
    ]
