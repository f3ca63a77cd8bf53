"""Creating the topics that are missing, and refusing those that could lose data."""

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, NewTopic

from foldin.errors import StreamError
from foldin.kafka.needs import USUAL_LARGEST, TopicSpec, topic_specs
from foldin.kafka.retry import TIMEOUT, explained, patiently
from foldin.kafka.topics import Topic, config_of, describe
from foldin.settings import Names


def ensure_ratings(admin: AdminClient, names: Names) -> Topic:
    """The user's topic is taken as it is."""
    return _ensure(admin, names.ratings, topic_specs(names, 1, _replicas(admin))[names.ratings])


def ensure_topics(admin: AdminClient, names: Names, shards: int) -> dict[str, Topic]:
    """Every topic, by name. A log that exists decides the number of shards."""
    ratings, replicas = ensure_ratings(admin, names), _replicas(admin)
    largest = int(config_of(admin, ratings).get("max.message.bytes", USUAL_LARGEST))
    log = _ensure(admin, names.log, topic_specs(names, shards, replicas)[names.log])
    topics, problems = {}, []
    for name, spec in topic_specs(names, log.partitions, replicas, largest).items():
        topics[name] = topic = _ensure(admin, name, spec)
        if name == names.ratings:
            continue
        # How many replicas must be in sync depends on how many it has.
        as_it_is = topic_specs(names, log.partitions, topic.replicas, largest)[name]
        problems += _unsafe_settings(name, as_it_is, config_of(admin, topic))
        if topic.replicas == 1 < replicas:
            problems.append(
                f"{name} has one replica, so it is lost with its broker: "
                f"give it {replicas} with kafka-reassign-partitions.sh"
            )
        if name == names.factors and topic.partitions != log.partitions:
            problems.append(
                f"{name} has {topic.partitions} partitions but needs one for each of the "
                f"{log.partitions} shards: delete it, and foldin will create and fill it"
            )
    if problems:
        raise StreamError("; ".join(problems))
    return topics


def _unsafe_settings(name: str, spec: TopicSpec, config: dict[str, str]) -> list[str]:
    if not (corrections := spec.corrections(config)):
        return []
    found = ", ".join(f"{setting}={config[setting]}" for setting in corrections)
    safe = ",".join(f"{setting}={value}" for setting, value in corrections.items())
    fix = f"kafka-configs.sh --alter --topic {name} --add-config {safe}"
    return [f"{name} could lose data with {found}: run {fix}"]


def _replicas(admin: AdminClient) -> int:
    cluster = patiently(lambda: admin.describe_cluster(request_timeout=TIMEOUT).result())
    return min(3, len(cluster.nodes))


def _ensure(admin: AdminClient, name: str, spec: TopicSpec) -> Topic:
    if topic := describe(admin, name):
        return topic
    wanted = NewTopic(name, spec.partitions, spec.replicas, config=spec.config)
    try:
        patiently(lambda: admin.create_topics([wanted], request_timeout=TIMEOUT)[name].result())
    except KafkaException as failure:
        if (error := failure.args[0]).code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise StreamError(f"cannot create the topic {name}: {explained(error)}") from None
    if topic := describe(admin, name, wait=TIMEOUT):
        return topic
    raise StreamError(f"the topic {name} was created but has not appeared")
