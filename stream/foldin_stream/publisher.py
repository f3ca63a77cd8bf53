"""Vectors, swap markers, statistics and log offsets, committed together or not at all."""

import json
import uuid
from collections import defaultdict
from typing import Any

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from foldin.fold.state import Vectors
from foldin.kafka.clients import new_producer
from foldin.kafka.registry import Registry, outlasting_outages
from foldin.kafka.retry import TIMEOUT, is_denial, patiently
from foldin.kafka.sending import send
from foldin.settings import Settings
from foldin.sharding import shards_of
from foldin.times import now
from foldin.wire import avro_factors
from foldin.wire.factors import encode_updates
from foldin.wire.models import ModelInfo, ShardComplete, encode_announcement
from foldin.wire.record import Record
from foldin.wire.stats import encode_stats
from foldin_stream import metrics
from foldin_stream.shards import Publication

_AT_ONCE = 2000  # vectors, which travel while the next are encoded


class AbortedError(Exception):
    """The transaction failed. Whether any of it counts, only the committed offsets can tell."""


class Publisher:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._names = settings, settings.names
        self._id = self._names.transactions + uuid.uuid4().hex
        self._ends: dict[int, int] = defaultdict(int)
        self._schema_id = _avro_schema_id(settings) if settings.factors_format == "avro" else 0
        patiently(self._connect)

    def publish(self, publication: Publication, info: ModelInfo, membership: Any) -> None:
        """The offsets carry our membership, so Kafka refuses a worker that lost its shards."""
        offsets = [
            TopicPartition(
                self._names.log, shard, offset, checkpoint.encode() if checkpoint else ""
            )
            for shard, (offset, checkpoint) in publication.commits.items()
        ]
        producer = self._producer
        try:
            producer.begin_transaction()
            if publication.scored:
                send(producer, self._names.stats, [(None, encode_stats(publication.scored))], 0)
            self._send_vectors(publication, info)
            if publication.completed:
                self._send_markers(publication.completed, info)
            producer.send_offsets_to_transaction(offsets, membership, TIMEOUT)
            producer.commit_transaction()
        except KafkaException as failure:
            if is_denial(error := failure.args[0]):
                raise
            patiently(self._connect)
            raise AbortedError(error.str()) from None
        metrics.UPDATES.inc(sum(len(vectors.ids) for vectors in publication.vectors))
        if publication.oldest_sent:
            metrics.LATENCY.observe(max(0, now() - publication.oldest_sent) / 1000)

    def _connect(self) -> None:
        """A new producer under the same id ends the last one's transaction, whatever its state."""
        self._producer = new_producer(self._settings, transactional_id=self._id)
        self._producer.init_transactions(TIMEOUT)

    def _send_vectors(self, publication: Publication, info: ModelInfo) -> None:
        for kind, ids, vectors, counts in publication.vectors:
            for start in range(0, len(ids), _AT_ONCE):
                some = slice(start, start + _AT_ONCE)
                self._send_some(Vectors(kind, ids[some], vectors[some], counts[some]), info)

    def _send_some(self, vectors: Vectors, info: ModelInfo) -> None:
        by_shard, shards = defaultdict(list), shards_of(vectors.ids, info.shards).tolist()
        updates = encode_updates(*vectors, info.model, self._schema_id)
        for shard, update in zip(shards, updates, strict=True):
            by_shard[shard].append(update)
        for shard, updates in by_shard.items():
            send(self._producer, self._names.factors, updates[:-1], shard)
            send(
                self._producer, self._names.factors, updates[-1:], shard, on_delivery=self._note_end
            )

    def _note_end(self, error: KafkaError | None, message: Record) -> None:
        if not error:
            self._ends[message.partition()] = message.offset() + 1

    def _send_markers(self, shards: list[int], info: ModelInfo) -> None:
        self._producer.flush()
        markers = [ShardComplete(shard, info.model, self._ends[shard]) for shard in shards]
        records = [encode_announcement(info), *map(encode_announcement, markers)]
        send(self._producer, self._names.models, records, 0)


def _avro_schema_id(settings: Settings) -> int:
    register, schema = Registry(settings).register_values_of, json.dumps(avro_factors.SCHEMA)
    return outlasting_outages(lambda: register(settings.names.factors, schema))
