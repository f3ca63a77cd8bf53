"""Fold: follow the log on the shards that the group assigns, and publish their vectors."""

import logging
import time
from threading import Event

from confluent_kafka import OFFSET_END, Consumer, TopicPartition

from foldin.errors import StreamError
from foldin.kafka.clients import cached_lag, new_consumer, receive
from foldin.kafka.retry import committed
from foldin.kafka.topics import Topic, check_log
from foldin.settings import Settings
from foldin.store import Store
from foldin.wire.checkpoint import Checkpoint
from foldin.wire.log import Entry, unpack
from foldin_stream import metrics
from foldin_stream.loader import Loaded, Loader
from foldin_stream.publisher import AbortedError, Publisher
from foldin_stream.shards import Committed, Shards

_MOST_FLOATS = 30_000_000  # that one batch could oblige us to publish
_MOST_GATHERING_SECONDS = 2.0
_REPUBLISH_AT_ONCE = 10_000
_log = logging.getLogger("foldin.fold")


class Fold:
    def __init__(self, settings: Settings, log: Topic, intake_behind: Event) -> None:
        self._intake_behind = intake_behind
        self._topic, self._store = log, Store(settings.store)
        self._loader, self._publisher = Loader(self._store), Publisher(settings)
        self._assigned: frozenset[int] = frozenset()
        self._shards: Shards | None = None
        self._least_model, self._most_floats = 1, _MOST_FLOATS
        self._consumer = new_consumer(
            settings, settings.names.fold_group, partition_assignment_strategy="range"
        )
        self._consumer.subscribe([log.name], self._on_assign, self._on_revoke)

    def step(self) -> None:
        if self._assigned and (loaded := self._loader.poll(self._least_model, self._assigned)):
            self._start(loaded)
        busy = self._shards and self._shards.incomplete and not self._shards.replaying
        entries = self._receive(wait=0 if busy else 0.05)
        if shards := self._shards:
            if entries or busy:
                with metrics.BATCH_SECONDS.labels("fold").time():
                    self._fold(shards, entries)
            metrics.LAG.labels("fold").set(
                cached_lag(self._consumer, self._topic.name, shards.positions)
            )

    def close(self) -> None:
        self._consumer.close()
        self._loader.close()

    def _receive(self, wait: float) -> list[Entry]:
        """Wait for one record, then take what has arrived.

        While intake has a backlog, wait for more: a larger batch solves each vector less often.
        """
        entries: list[Entry] = []
        floats, deadline = 0, time.monotonic() + _MOST_GATHERING_SECONDS
        while floats <= self._most_floats and time.monotonic() < deadline:
            arrived = [unpack(record) for record in receive(self._consumer, 32, wait)]
            if self._shards is None:
                return []
            gathering = self._intake_behind.is_set()
            if not (arrived or gathering):
                break
            entries += arrived
            events = sum(len(entry.record.users) for entry in arrived)
            floats += events * (self._shards.manifest.facts.recipe.rank + 16)
            wait = 0.02 if gathering else 0
        return entries

    def _fold(self, shards: Shards, entries: list[Entry]) -> None:
        publication = shards.advance(entries, _REPUBLISH_AT_ONCE)
        if not publication.commits:
            return
        try:
            membership = self._consumer.consumer_group_metadata()
            self._publisher.publish(publication, shards.info, membership)
        except AbortedError as error:
            metrics.ERRORS.labels("transaction").inc()
            _log.warning(
                "a transaction was aborted, so starting again from the last one: %s", error
            )
            self._most_floats //= 2  # in case it was too large to finish in time
            self._reset(self._assigned)
            return
        self._most_floats = min(self._most_floats + _MOST_FLOATS // 100, _MOST_FLOATS)
        if publication.completed and not shards.incomplete:
            _log.info("model %d is fully published", shards.manifest.model)

    def _start(self, loaded: Loaded) -> None:
        manifest = loaded.manifest
        check_log(self._topic, manifest)
        commits = self._committed()
        checkpoints = [checkpoint for _, checkpoint in commits.values() if checkpoint]
        published = max((checkpoint.model for checkpoint in checkpoints), default=0)
        foreign = any(checkpoint.store_id != manifest.store_id for checkpoint in checkpoints)
        if foreign or (published > manifest.model and published > self._store.newest()):
            raise StreamError(
                f"the published factors are of a model {published} that {self._store.root} "
                "lacks: use the store that they came from, or start afresh with another --prefix"
            )
        if published > manifest.model:
            self._least_model = published
            return
        self._shards, self._least_model = Shards(*loaded, commits), manifest.model + 1
        for shard, offset in self._shards.positions.items():
            self._consumer.seek(TopicPartition(self._topic.name, shard, offset))
        metrics.MODEL.set(manifest.model)
        _log.info("folding into model %d on %d shard(s)", manifest.model, len(commits))

    def _committed(self) -> dict[int, Committed]:
        partitions = [TopicPartition(self._topic.name, shard) for shard in self._assigned]
        return {
            found.partition: Committed(found.offset, Checkpoint.decode(found.metadata))
            for found in committed(self._consumer, partitions)
        }

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        # Parked at the end until a snapshot says where to start.
        consumer.assign([TopicPartition(at.topic, at.partition, OFFSET_END) for at in partitions])
        self._reset(frozenset(at.partition for at in partitions))

    def _on_revoke(self, _: Consumer, __: list[TopicPartition]) -> None:
        self._reset(frozenset())

    def _reset(self, assigned: frozenset[int]) -> None:
        self._assigned, self._shards, self._least_model = assigned, None, 1
        self._loader.forget()
        metrics.MODEL.set(0)
