"""Keeping an eye on Kafka: does it answer, and are the topics still the ones we started with?"""

import time
from collections import deque
from contextlib import suppress
from threading import Event

from confluent_kafka import KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient

from foldin.errors import StreamError
from foldin.kafka.clients import new_admin
from foldin.kafka.retry import is_passing
from foldin.kafka.topics import Topic
from foldin.settings import Settings

_EVERY_SECONDS = 1.0
_ANSWER_SECONDS = 2.0
_OUTAGE_SECONDS = 8.0


class StartOverError(Exception):
    """The worker needs new clients. `admin` is one that works."""

    def __init__(self, cause: str, admin: AdminClient) -> None:
        super().__init__(cause)
        self.cause, self.admin = cause, admin


class Watch:
    def __init__(
        self, settings: Settings, admin: AdminClient, topics: dict[str, Topic], stop: Event
    ) -> None:
        self._settings, self._admin, self._stop = settings, admin, stop
        self._topics = deque(topics.values())
        self._silent_since: float | None = None
        self.hindrance: str | None = None

    def step(self) -> None:
        if self._silent_since and time.monotonic() - self._silent_since > _OUTAGE_SECONDS:
            # After a whole cluster restarts, a librdkafka client may never find it again.
            with suppress(StreamError):
                raise StartOverError("Kafka is back after an outage", new_admin(self._settings))
        else:
            self._describe_next_topic()
            self._stop.wait(_EVERY_SECONDS)

    def close(self) -> None:
        pass

    def _describe_next_topic(self) -> None:
        """One at a time, because confluent-kafka leaks a hundred bytes with each description."""
        topic, asked_at = self._topics[0], time.monotonic()
        asked = TopicCollection([topic.name])
        answers = self._admin.describe_topics(asked, request_timeout=_ANSWER_SECONDS)
        try:
            if str(answers[topic.name].result().topic_id) != topic.id:
                # Consumers and producers would carry on as if it were the same.
                raise StartOverError(f"{topic.name} was deleted and made again", self._admin)
            self.hindrance = self._silent_since = None
            self._topics.rotate()
        except KafkaException as failure:
            error = failure.args[0]
            self.hindrance = f"cannot describe {topic.name}: {error.str()}"
            self._silent_since = (self._silent_since or asked_at) if is_passing(error) else None
        self._admin.poll(0)  # or its errors would pile up
