"""Keeping an eye on Kafka: does it answer, and are the topics still the ones we started with?"""

import time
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
        self._settings, self._admin, self._topics, self._stop = settings, admin, topics, stop
        self._silent_since: float | None = None
        self.hindrance: str | None = None

    def step(self) -> None:
        if self._silent_since and time.monotonic() - self._silent_since > _OUTAGE_SECONDS:
            # After a whole cluster restarts, a librdkafka client may never find it again.
            with suppress(StreamError):
                raise StartOverError("Kafka is back after an outage", new_admin(self._settings))
        else:
            self._describe_topics()
            self._stop.wait(_EVERY_SECONDS)

    def close(self) -> None:
        pass

    def _describe_topics(self) -> None:
        asked_at, asked = time.monotonic(), TopicCollection(list(self._topics))
        answers = self._admin.describe_topics(asked, request_timeout=_ANSWER_SECONDS)
        hindrance, silent = None, False
        for name, answer in answers.items():
            try:
                if str(answer.result().topic_id) != self._topics[name].id:
                    # Consumers and producers would carry on as if it were the same.
                    raise StartOverError(f"{name} was deleted and made again", self._admin)
            except KafkaException as failure:
                hindrance = f"cannot describe {name}: {failure.args[0].str()}"
                silent = is_passing(failure.args[0])
        self.hindrance = hindrance
        self._silent_since = (self._silent_since or asked_at) if silent else None
        self._admin.poll(0)  # or its errors would pile up
