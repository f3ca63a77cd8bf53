"""Keeping an eye on Kafka: does it answer, and are the topics still the ones we started with?"""

from threading import Event

from confluent_kafka import KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient

from foldin.kafka.topics import Topic

_EVERY_SECONDS = 1.0
_ANSWER_SECONDS = 3.0


class RemadeError(Exception):
    """A topic was deleted and made again, which consumers and producers would not notice."""


class Watch:
    def __init__(self, admin: AdminClient, topics: dict[str, Topic], stop: Event) -> None:
        self._admin, self._topics, self._stop = admin, topics, stop
        self.hindrance: str | None = None

    def step(self) -> None:
        asked = TopicCollection(list(self._topics))
        answers = self._admin.describe_topics(asked, request_timeout=_ANSWER_SECONDS)
        problems = []
        for name, answer in answers.items():
            try:
                if str(answer.result().topic_id) != self._topics[name].id:
                    raise RemadeError(name)
            except KafkaException as error:
                problems.append(f"cannot describe {name}: {error.args[0].str()}")
        self.hindrance = problems[0] if problems else None
        self._admin.poll(0)  # or its errors would pile up
        self._stop.wait(_EVERY_SECONDS)

    def close(self) -> None:
        pass
