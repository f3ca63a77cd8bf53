"""Following `factors` and `foldin.models` into a table that is always of one whole model."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import closing
from itertools import count
from threading import Condition, Lock

from confluent_kafka import Consumer, TopicPartition

from foldin.errors import StreamError
from foldin.kafka.clients import new_admin, new_consumer
from foldin.kafka.follower import Follower
from foldin.kafka.reading import assign_at, receive
from foldin.kafka.retry import has_waited_enough
from foldin.kafka.topics import end_offsets, existing, start_offsets
from foldin.replica.generations import Generations
from foldin.settings import Settings
from foldin.wire.factors import FactorUpdate, read_update
from foldin.wire.models import decode_announcement
from foldin.wire.record import Record

_AT_ONCE = 1000  # for which queries wait
_LOOK_SECONDS = 1.0
_DESCRIBE_EVERY = 30  # looks
_log = logging.getLogger("foldin.replica")


class Reader(Follower):
    """After any trouble it reads everything again, while what it had goes on answering."""

    def __init__(self, settings: Settings, on_update: Callable[[FactorUpdate], object]) -> None:
        super().__init__()
        self._settings, self._names, self._on_update = settings, settings.names, on_update
        self.lock, self.shown, self._news = Lock(), Generations(), Condition()
        self.whole_at = self._wanted_at = -math.inf  # it shows all that was published by then

    def catch_up(self, seconds: float) -> bool:
        self._wanted_at = wanted_at = time.monotonic()
        with self._news:
            return self._news.wait_for(lambda: self.whole_at >= wanted_at, seconds)

    def _follow(self) -> None:
        admin, generations, names = new_admin(self._settings), Generations(), self._names
        topics = [existing(admin, name) for name in (names.factors, names.models)]
        partitions = [(topic.name, at) for topic in topics for at in range(topic.partitions)]
        with closing(new_consumer(self._settings, names.reader_group)) as consumer:
            assign_at(consumer, {topic.name: start_offsets(admin, topic) for topic in topics})
            for look in count(1):
                asked_at, candidate = time.monotonic(), generations.candidate
                ends = [end for topic in topics for end in end_offsets(admin, topic)]
                self._read_to(consumer, dict(zip(partitions, ends, strict=True)), generations)
                if self._stop.is_set():
                    return
                if candidate == generations.newest:
                    with self.lock:
                        generations.switch()
                        self.shown = generations
                if 0 < generations.model == generations.newest:
                    with self._news:
                        self.whole_at, self.trouble = asked_at, None
                        self._news.notify_all()
                while not (generations.candidate or self._stop.is_set()):
                    self._read(consumer, generations)
                    if self._wanted_at > asked_at or time.monotonic() > asked_at + _LOOK_SECONDS:
                        break
                if look % _DESCRIBE_EVERY == 0 and any(
                    existing(admin, own.name).id != own.id for own in topics
                ):
                    raise StreamError(f"{names.factors} or {names.models} was made again")

    def _read_to(
        self, consumer: Consumer, ends: dict[tuple[str, int], int], generations: Generations
    ) -> None:
        waiting, heard = [TopicPartition(*at) for at, end in ends.items() if end], time.monotonic()
        while not self._stop.is_set():
            waiting = [
                at for at in consumer.position(waiting) if at.offset < ends[at.topic, at.partition]
            ]
            if not waiting:
                return
            if self._read(consumer, generations):
                heard = time.monotonic()
            elif has_waited_enough(heard):
                raise StreamError(
                    f"Kafka stopped answering while {waiting[0].topic} was being read"
                )

    def _read(self, consumer: Consumer, generations: Generations) -> int:
        records = receive(consumer, _AT_ONCE, 0.01)
        with self.lock:
            for record in records:
                self._apply(record, generations)
        return len(records)

    def _apply(self, record: Record, generations: Generations) -> None:
        try:
            if record.topic() == self._names.models:
                generations.announce(decode_announcement(record.value() or b""))
            elif generations.update(
                update := read_update(record.key(), record.value(), generations.model)
            ):
                self._on_update(update)
        except ValueError as error:
            where = f"offset {record.offset()} of {record.topic()}/{record.partition()}"
            _log.warning("passing over %s, which foldin did not write: %s", where, error)
