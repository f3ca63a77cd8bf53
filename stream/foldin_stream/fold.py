"""Fold: follow the log on the shards that the group assigns, and publish their vectors."""

import logging
import time
from threading import Event

from confluent_kafka import Consumer, TopicPartition

from foldin.fold.warm_up import warm_up
from foldin.kafka.clients import new_consumer
from foldin.kafka.reading import RecordsGoneError, cached_lag, receive
from foldin.kafka.retry import TIMEOUT, committed
from foldin.kafka.topics import Topic, check_log
from foldin.settings import Settings
from foldin.store import Store
from foldin.wire.checkpoint import Checkpoint
from foldin.wire.log import count_events, unpack
from foldin_stream import metrics
from foldin_stream.batch import Batch
from foldin_stream.loader import Loaded, Loader
from foldin_stream.pace import Pace
from foldin_stream.publisher import AbortedError, Publisher
from foldin_stream.shards import Committed, Shards
from foldin_stream.startup import check_published

_MOST_FLOATS = 30_000_000  # that one batch could oblige us to publish
_MOST_GATHERING_SECONDS, _LAST_SECONDS = 4.0, 0.02
_log = logging.getLogger("foldin.fold")


class Fold:
    def __init__(
        self,
        settings: Settings,
        topics: dict[str, Topic],
        intake_behind: Event,
        leading: Event,
    ) -> None:
        names, self._intake_behind, self._leading = settings.names, intake_behind, leading
        self._topic, self._store = topics[names.log], Store(settings.store)
        self._outputs = f"{topics[names.factors].id} {topics[names.models].id}"
        self._outputs += " avro" * (settings.factors_format == "avro")  # a change republishes all
        self._loader, self._publisher = Loader(self._store), Publisher(settings)
        self._pace, self._most_floats = Pace(settings.republish_rate), _MOST_FLOATS
        self._membership: object = None
        self._assigned, self._least_model = frozenset[int](), 1
        self._trimmed_model = 0
        self._shards: Shards | None = None
        warm_up()
        self._consumer = new_consumer(settings, names.fold_group)
        self._consumer.subscribe([names.log], self._on_assign, self._on_revoke)

    @property
    def hindrance(self) -> str | None:
        if not self._membership:
            return "joining the group"
        if self._shards:
            return "replaying the log" if self._shards.replaying else None
        return self._loader.hindrance if self._assigned else None

    def step(self) -> None:
        if self._assigned and (loaded := self._loader.poll(self._least_model, self._assigned)):
            self._start(loaded)
        due = self._shards and self._shards.republishing and self._pace.ready(time.monotonic())
        try:
            batch = self._receive(wait=0 if due else 0.02)
        except RecordsGoneError as error:
            self._leave_trimmed_model(error)
            return
        if shards := self._shards:
            if batch.entries or due:
                self._fold(shards, batch)
            metrics.UNPUBLISHED.set(len(shards.incomplete))
            metrics.LAG.labels("fold").set(
                cached_lag(self._consumer, self._topic.name, shards.positions)
            )

    def close(self) -> None:
        self._consumer.close()
        self._loader.close()

    def _leave_trimmed_model(self, error: RecordsGoneError) -> None:
        if not self._shards:
            return  # another shard has said so already
        # librdkafka also delivers what it found under an earlier assignment.
        if not all(map(self._log_has, self._shards.positions.items())):
            self._trimmed_model = self._shards.manifest.model
            if self._trimmed_model >= self._store.newest():
                raise error
            _log.warning("the log was trimmed past our model, so opening the current one")
        self._go_back()

    def _log_has(self, position: tuple[int, int]) -> bool:
        shard, offset = position
        partition = TopicPartition(self._topic.name, shard)
        low, high = self._consumer.get_watermark_offsets(partition, TIMEOUT)
        return low <= offset <= high

    def _go_back(self) -> None:
        self._consumer.assign([])
        self._reset(self._assigned)

    def _receive(self, wait: float) -> Batch:
        """Wait for one record, then take what has arrived.

        While intake has a backlog, wait for more: a larger batch solves each vector less often.
        """
        batch, deadline = Batch(self._most_floats), time.monotonic() + _MOST_GATHERING_SECONDS
        gathering = False
        while time.monotonic() < deadline:
            arrived = [unpack(record) for record in receive(self._consumer, 32, wait)]
            if self._shards is None:
                return Batch(self._most_floats)
            if self._intake_behind.is_set():
                gathering = True
            elif gathering:  # the last of the backlog is on its way
                deadline = min(deadline, time.monotonic() + _LAST_SECONDS)
            if not (arrived or gathering) or batch.is_full_with(arrived, self._shards):
                break
            wait = _LAST_SECONDS if gathering else 0
        return batch

    def _fold(self, shards: Shards, batch: Batch) -> None:
        if not shards.go_on_with(entries := batch.entries):
            metrics.ERRORS.labels("order").inc()
            _log.warning("the log came out of order, so going back to the last commit")
            self._go_back()
            return
        replaying, model = shards.replaying, shards.manifest.model
        budget = (
            self._pace.take(time.monotonic(), count_events(entries)) if shards.republishing else 0
        )
        with metrics.BATCH_SECONDS.labels("fold").time():
            publication = shards.advance(entries, budget, batch.ahead)
        if entries:
            metrics.BATCH_EVENTS.labels("fold").observe(count_events(entries) / 2)
        if replaying and not shards.replaying:
            _log.info("replayed the log onto model %d", model, extra={"model": model})
        if not publication.commits:
            return
        try:
            with metrics.BATCH_SECONDS.labels("publish").time():
                self._publisher.publish(publication, shards.info, self._membership)
        except AbortedError as error:
            metrics.ERRORS.labels("transaction").inc()
            _log.warning("a transaction failed, so going back to the last commit: %s", error)
            self._most_floats //= 2  # in case it was too large to finish in time
            self._go_back()
            return
        self._most_floats = min(self._most_floats + _MOST_FLOATS // 100, _MOST_FLOATS)
        if publication.completed and not shards.incomplete:
            _log.info("model %d is fully published", model, extra={"model": model})

    def _start(self, loaded: Loaded) -> None:
        manifest = loaded.manifest
        check_log(self._topic, manifest)
        commits = self._committed()
        checkpoints = {checkpoint for _, checkpoint in commits.values() if checkpoint}
        for checkpoint in checkpoints:
            check_published(self._store, manifest, checkpoint)
        published = max((checkpoint.model for checkpoint in checkpoints), default=0)
        if published > manifest.model:
            self._least_model = published
            return
        self._shards = Shards(*loaded, commits, self._outputs)
        self._least_model = manifest.model + 1
        starts = self._shards.positions.items()
        self._consumer.assign([TopicPartition(self._topic.name, *start) for start in starts])
        metrics.MODEL.set(manifest.model)
        fields = {"model": manifest.model, "shards": sorted(commits)}
        _log.info(
            "folding into model %d on %d shard(s)", manifest.model, len(commits), extra=fields
        )

    def _committed(self) -> dict[int, Committed]:
        """Kafka answers only once the last owner's transaction has ended, one way or the other."""
        partitions = [TopicPartition(self._topic.name, shard) for shard in self._assigned]
        return {
            found.partition: Committed(found.offset, Checkpoint.decode(found.metadata))
            for found in committed(self._consumer, partitions)
        }

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        # Nothing is read until a snapshot says where to start. A seek could lose a race with the
        # lookup of any offset that stood in until then.
        consumer.assign([])
        # Asked for later, an expelled member's would be blank, and Kafka lets a blank one commit.
        self._membership = consumer.consumer_group_metadata()
        self._reset(frozenset(at.partition for at in partitions))
        _log.info("assigned %d shard(s)", len(partitions), extra={"shards": sorted(self._assigned)})

    def _on_revoke(self, *_: object) -> None:
        self._membership = None
        self._reset(frozenset())

    def _reset(self, assigned: frozenset[int]) -> None:
        self._shards = None
        self._assigned, self._least_model = assigned, self._trimmed_model + 1
        self._loader.forget()
        (self._leading.set if 0 in assigned else self._leading.clear)()
        for gauge in metrics.MODEL, metrics.UNPUBLISHED, metrics.LAG.labels("fold"):
            gauge.set(0)
