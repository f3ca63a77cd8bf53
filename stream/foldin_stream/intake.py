"""Intake: check each event, and pass it to the shards of its user and its item.

The commit order: log and dead letters, and only then the group's offsets and the bookmarks. A crash
in between repeats events, and their stamps make that harmless.
"""

import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event
from typing import NamedTuple

import numpy as np
from confluent_kafka import Consumer, KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient
from msgspec.structs import replace

from foldin.errors import StoreError, StreamError
from foldin.events import Events, partitions_of
from foldin.kafka.clients import new_consumer
from foldin.kafka.reading import RecordsGoneError, cached_lag, receive
from foldin.kafka.registry import RegistryError
from foldin.kafka.sending import Sender
from foldin.settings import Settings
from foldin.store import Manifest, Store
from foldin.times import now
from foldin.wire.bookmarks import Bookmark, encode_note
from foldin.wire.record import Record
from foldin_stream import metrics
from foldin_stream.bookmarks import write_notes
from foldin_stream.events.alarm import Alarm
from foldin_stream.events.decoding import DeadLetter, Decoder, accepted_scale
from foldin_stream.forwarding import Forwarder
from foldin_stream.resuming import survey

_MOST_RECORDS = 8192  # which stay in the cache
_BACKLOG = 20_000
_CHORES_SECONDS, _COMMIT_SECONDS = 1.0, 0.5
_SHORTEST_STEP_SECONDS = 0.008  # fold could not use batches that came faster
_LOOKUP_SECONDS, _REGISTRY_RETRY_SECONDS = 2.0, 1.0
_NEVER = 0  # as a timeout
_log = logging.getLogger("foldin.intake")


class _Pause(NamedTuple):
    """A batch that waits for the schema registry."""

    records: list[Record]
    onward: list[TopicPartition]
    cause: str


class Intake:
    def __init__(
        self,
        settings: Settings,
        admin: AdminClient,
        manifest: Manifest | None,
        shards: int,
        behind: Event,
    ) -> None:
        self._settings, self._admin, self._behind = settings, admin, behind
        self._topic, self._manifest, self._chores_due = settings.names.ratings, manifest, 0.0
        self._scale = accepted_scale(settings, manifest)
        self._store, self._looker = Store(settings.store), ThreadPoolExecutor(1)
        self._look = self._looker.submit(self._look_at_store)
        self._commit_due = self._next_step = 0.0
        self._sent = now()  # of the input that has been read
        self._marks: dict[int, Bookmark] = {}
        self._committed: dict[int, Bookmark] = {}
        self._saved: dict[int, Bookmark] = {}
        self._decoder, self._alarm = Decoder(settings, _LOOKUP_SECONDS), Alarm()
        self._pause: _Pause | None = None
        self._forwarder = Forwarder(settings, shards, message_timeout_ms=_NEVER)
        self._notes = Sender(settings, message_timeout_ms=_NEVER)
        self._consumer = new_consumer(settings, settings.names.intake_group)
        self._subscribe()

    @property
    def hindrance(self) -> str | None:
        if self._pause:
            return f"paused for {self._pause.cause}"
        return None if self._joined else "joining the group"

    def step(self) -> None:
        time.sleep(max(0, self._next_step - time.monotonic()))
        try:
            wait = _REGISTRY_RETRY_SECONDS if self._pause else 0.1
            records = receive(self._consumer, _MOST_RECORDS, wait)
        except RecordsGoneError:
            self._on_revoke()
            self._consumer.unsubscribe()
            self._subscribe()  # which names the gap
            return
        full = len(records) == _MOST_RECORDS
        self._next_step = time.monotonic() + _SHORTEST_STEP_SECONDS * bool(records and not full)
        if time.monotonic() >= self._chores_due:
            self._chores_due = time.monotonic() + _CHORES_SECONDS
            if self._look.done():  # a slow store must not hold events up
                self._look.result()
                self._look = self._looker.submit(self._look_at_store)
            self._save()
        if records := self._pause.records if self._pause else records:
            try:
                with metrics.BATCH_SECONDS.labels("intake").time():
                    self._forward(records)
            except RegistryError as error:
                self._wait_for_registry(records, str(error))
                return
        if self._pause:
            _log.info("going on after the pause")
            self._consumer.assign(self._pause.onward)
            self._note_offsets(self._pause.onward)
            self._pause = None
        if not full:  # otherwise the next batch is read while this one travels
            self._forwarder.finish()
        self._note_offsets(self._positions())
        if not records or time.monotonic() >= self._commit_due:
            self._commit()
        offsets = {at: mark.offset for at, mark in self._marks.items()}
        lag = cached_lag(self._consumer, self._topic, offsets)
        metrics.LAG.labels("intake").set(lag)
        if self._joined:
            self._sent = self._sent if lag else now()
            metrics.READ_THROUGH.set(self._sent / 1000)
        behind = (records and lag > _BACKLOG) or (full and self._behind.is_set())
        (self._behind.set if behind else self._behind.clear)()

    def close(self) -> None:
        self._commit()
        self._consumer.close()
        self._looker.shutdown(wait=False)

    def _subscribe(self) -> None:
        self._joined = False
        self._consumer.subscribe([self._topic], self._on_assign, self._on_revoke)

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._look_at_store()
        read, onward, gap = survey(self._settings, self._admin, self._manifest)
        if gap:
            # Saved, so that the gap still begins where it does after a backfill.
            write_notes(self._settings, self._notes, [read[at] for at in gap.partitions])
            raise StreamError(gap.with_ways_on)
        self._marks = {at.partition: onward[at.partition] for at in partitions}
        self._committed, self._saved, self._joined = {}, {}, True
        self._save()
        consumer.assign(
            [TopicPartition(self._topic, at, m.offset) for at, m in self._marks.items()]
        )

    def _on_revoke(self, *_: object) -> None:
        self._save()
        self._marks, self._joined, self._pause = {}, False, None

    def _wait_for_registry(self, records: list[Record], cause: str) -> None:
        """Fetch no more, but go on polling, so as to stay in the group."""
        metrics.ERRORS.labels("registry").inc()
        if not self._pause or cause != self._pause.cause:
            _log.error("pausing until these events can be read: %s", cause)
        onward = self._pause.onward if self._pause else self._positions()
        self._consumer.assign([])
        self._pause = _Pause(records, onward, cause)
        self._behind.clear()

    def _forward(self, records: list[Record]) -> None:
        events, dead = self._decoder.decode(records, self._scale, now())
        self._sent = max(
            0, min(record.timestamp()[1] for record in records[:: len(records) // 50 + 1])
        )
        self._forwarder.start(events, dead, self._sent)
        metrics.BATCH_EVENTS.labels("intake").observe(len(records))
        self._note_times(events)
        metrics.EVENTS.inc(len(records) - len(dead))
        self._report(dead)
        if alarm := self._alarm.note(len(records), dead, time.monotonic()):
            _log.error("%s. foldin check shows how they are read.", alarm)

    def _report(self, dead: list[DeadLetter]) -> None:
        for letter in dead:
            metrics.DEAD_LETTERS.labels(letter.error.reason).inc()
        if dead:
            topic, error = self._settings.names.dead_letters, dead[0].error
            fields = {"dead_letters": len(dead), "reason": error.reason}
            _log.warning(
                "%d event(s) sent to %s; the first: %r",
                len(dead),
                topic,
                error.detail,
                extra=fields,
            )

    def _note_times(self, events: Events) -> None:
        partitions = partitions_of(events.origins)
        rows = self._manifest.facts.file_rows if self._manifest else 0
        for at in self._marks.keys() & np.flatnonzero(np.bincount(partitions)).tolist():
            latest = events.times.max(where=partitions == at, initial=self._marks[at].time)
            self._marks[at] = replace(self._marks[at], time=int(latest), file_rows=rows)

    def _positions(self) -> list[TopicPartition]:
        """Unlike the offsets of records, these also move past transaction markers."""
        found = self._consumer.position([TopicPartition(self._topic, at) for at in self._marks])
        for at in found:
            at.offset = at.offset if at.offset >= 0 else self._marks[at.partition].offset
        return found

    def _note_offsets(self, positions: list[TopicPartition]) -> None:
        for at in positions:
            self._marks[at.partition] = replace(self._marks[at.partition], offset=at.offset)

    def _commit(self) -> None:
        self._commit_due = time.monotonic() + _COMMIT_SECONDS
        if not self._marks or self._marks == self._committed:
            return
        self._forwarder.finish()
        offsets = [
            TopicPartition(self._topic, at, mark.offset, encode_note(mark)[1].decode())
            for at, mark in self._marks.items()
        ]
        try:
            self._consumer.commit(offsets=offsets, asynchronous=False)
            self._committed = dict(self._marks)
        except KafkaException as error:
            metrics.ERRORS.labels("commit").inc()
            _log.warning("could not commit: %s", error.args[0].str())

    def _save(self) -> None:
        if moved := [mark for at, mark in self._marks.items() if mark != self._saved.get(at)]:
            self._forwarder.finish()
            write_notes(self._settings, self._notes, moved)
            self._saved = dict(self._marks)

    def _look_at_store(self) -> None:
        """A store that has gone missing must not widen the scale. Fold reports its troubles."""
        with suppress(StoreError):
            if (newest := self._store.newest()) > (self._manifest.model if self._manifest else 0):
                self._manifest = self._store.manifest(newest)
        self._scale = accepted_scale(self._settings, self._manifest)
