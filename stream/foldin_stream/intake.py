"""Intake: check each event, and pass it to the shards of its user and its item."""

import logging
import time
from threading import Event

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicPartition

from foldin.errors import StoreError
from foldin.kafka.clients import (
    LARGEST_MESSAGE,
    Sender,
    cached_lag,
    new_consumer,
    receive,
    send,
)
from foldin.kafka.retry import committed
from foldin.settings import Settings
from foldin.store import Store
from foldin.times import now
from foldin.wire.log import pack
from foldin.wire.ratings import ANY_FLOAT32
from foldin.wire.record import Record
from foldin_stream import metrics
from foldin_stream.decoding import decode

_MOST_RECORDS = 20_000
_SCALE_SECONDS = 0.5
_log = logging.getLogger("foldin.intake")


class Intake:
    def __init__(self, settings: Settings, shards: int, behind: Event) -> None:
        self._behind = behind
        self._names, self._shards, self._store = settings.names, shards, Store(settings.store)
        self._set_scale, self._scale, self._scale_due = settings.scale, ANY_FLOAT32, 0.0
        self._committed: dict[int, int] = {}
        self._sender = Sender(settings, message_max_bytes=LARGEST_MESSAGE)
        self._consumer = new_consumer(settings, self._names.intake_group)
        self._consumer.subscribe([self._names.ratings], on_assign=self._on_assign)

    def step(self) -> None:
        """Handle what has arrived. It is in the log or a dead letter before it is committed."""
        records = receive(self._consumer, _MOST_RECORDS, wait=0.1)
        if records:
            with metrics.BATCH_SECONDS.labels("intake").time():
                self._forward(records)
        # Positions, unlike offsets of records, also move past transaction markers.
        positions = self._consumer.position(self._consumer.assignment())
        handled = {at.partition: at.offset for at in positions if at.offset >= 0}
        if handled and handled != self._committed:
            self._commit(handled)
        lag = cached_lag(self._consumer, self._names.ratings, handled)
        metrics.LAG.labels("intake").set(lag)
        (self._behind.set if records and lag > _MOST_RECORDS else self._behind.clear)()

    def close(self) -> None:
        self._consumer.close()

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        starts = committed(consumer, partitions)
        for start in starts:
            if start.offset < 0:
                start.offset = OFFSET_BEGINNING
        consumer.assign(starts)

    def _forward(self, records: list[Record]) -> None:
        events, dead = decode(records, self._current_scale(), now())
        producer = self._sender.producer
        for shard, data in pack(events, self._shards):
            send(producer, self._names.log, [(None, data)], shard)
        for letter in dead:
            original = letter.record.key(), letter.record.value()
            send(producer, self._names.dead_letters, [original], headers=letter.headers)
        self._sender.flush()

        metrics.EVENTS.inc(len(events))
        for letter in dead:
            metrics.DEAD_LETTERS.labels(letter.error.reason).inc()
        if dead:
            topic, detail = self._names.dead_letters, dead[0].error.detail
            _log.warning("%d event(s) sent to %s; the first: %r", len(dead), topic, detail)

    def _commit(self, positions: dict[int, int]) -> None:
        offsets = [TopicPartition(self._names.ratings, *position) for position in positions.items()]
        self._committed = positions
        try:
            self._consumer.commit(offsets=offsets, asynchronous=False)
        except KafkaException as error:
            # The next owner reads these events again, and their stamps make that harmless.
            metrics.ERRORS.labels("commit").inc()
            _log.warning("could not commit: %s", error.args[0].str())

    def _current_scale(self) -> tuple[float, float]:
        if not self._set_scale and time.monotonic() >= self._scale_due:
            self._scale_due = time.monotonic() + _SCALE_SECONDS
            try:
                manifest = self._store.current()
                self._scale = (manifest and manifest.facts.accepted_scale) or ANY_FLOAT32
            except StoreError as error:
                _log.debug("keeping the scale: %s", error)  # fold reports the store's troubles
        return self._set_scale or self._scale
