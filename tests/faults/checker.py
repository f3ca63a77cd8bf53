"""Holds the topics to the input, with the documented formats and the float64 reference alone."""

import json
import time
import zlib
from collections import Counter

import msgspec
import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from foldin.kafka.clients import new_admin
from foldin.kafka.topics import end_offsets, existing
from foldin.settings import Settings
from tests.helpers import as_tuples
from tests.reference import expected_table

TOLERANCE = 1e-4


class Checker:
    def __init__(self, deployment, traffic, trained_on):
        self._deployment, self._traffic = deployment, traffic
        self._trained_on = set(as_tuples(trained_on))
        self._consumer = Consumer(
            {
                "bootstrap.servers": deployment.bootstrap,
                "group.id": "checker",
                "isolation.level": "read_committed",
                "fetch.queue.backoff.ms": 10,
                "log_level": 0,
            }
        )
        deployment.cleanup.callback(self._consumer.close)
        self._positions, self._models, self._markers = {}, {}, {}
        self._arrived = {"user": set(), "item": set(), "dead": set()}
        self.table, self.counts, self.largest_error = {}, Counter(), 0.0

    def check(self):
        """Call when the stream has caught up. It reads once, so nothing gets a second chance."""
        manifest = self._deployment.store.current()
        for topic, check in [
            ("foldin.log", lambda record: self._log_record(record, manifest.shards)),
            ("ratings.dlq", self._dead_letter),
            ("factors", self._update),
            ("foldin.models", self._announcement),
        ]:
            for record in self._news(topic):
                check(record)
        self._account_for_every_event()
        self._compare_table(manifest)
        self.counts["checks"] += 1

    def _news(self, name):
        topic, consumer = self._deployment.prefix + name, self._consumer

        # Past open transactions too: a dead worker's hides later commits until it times out.
        admin = new_admin(Settings(bootstrap=self._deployment.bootstrap))
        ends = dict(enumerate(end_offsets(admin, existing(admin, topic))))
        positions = self._positions.setdefault(topic, {})
        wanted = [TopicPartition(topic, at, positions.get(at, OFFSET_BEGINNING)) for at in ends]
        consumer.assign(wanted)
        deadline = time.monotonic() + 300
        while any(positions.get(at, 0) < end for at, end in ends.items()):
            assert time.monotonic() < deadline, f"{topic} cannot be read to its end"
            yield from (record for record in consumer.consume(10_000, 0.05) if not record.error())
            positions |= {
                at.partition: at.offset for at in consumer.position(wanted) if at.offset > 0
            }
        consumer.unassign()

    def _log_record(self, record, shards):
        columns = msgspec.msgpack.decode(record.value())
        numbers = (
            np.frombuffer(columns[name], dtype).tolist()
            for name, dtype in (("values", "<f4"), ("times", "<i8"), ("origins", "<i8"))
        )
        kind = columns["kind"]
        ids = (map(bytes.decode, columns[name].split(b"\xff")[:-1]) for name in ("users", "items"))
        for user, item, value, at, origin in zip(*ids, *numbers, strict=True):
            place = (origin >> 46) - 1, origin % (1 << 46) >> 1
            event = user, item, value if value == value else None, at / 1000
            assert self._traffic.sent.get(place) == event, f"{event} was never sent"
            owner = user if kind == "user" else item
            assert zlib.crc32(owner.encode()) * shards >> 32 == record.partition()
            self.counts["repeats"] += kind == "user" and place in self._arrived[kind]
            self._arrived[kind].add(place)

    def _dead_letter(self, record):
        headers = dict(record.headers())
        place = int(headers["foldin.partition"]), int(headers["foldin.offset"])
        assert self._traffic.sent.get(place) == record.value(), f"{place} is wrongly a dead letter"
        self._arrived["dead"].add(place)

    def _update(self, record):
        key, shard = record.key().decode(), record.partition()
        self.counts["updates"] += 1
        if record.value() is None:
            self.table.pop(key, None)
            return
        update = json.loads(record.value())
        assert update["model"] >= self._models.get(shard, 0), f"shard {shard} went back a model"
        self._models[shard] = update["model"]
        if key.startswith("user:steady-") and key in self.table:
            assert update["ratings"] >= self.table[key]["ratings"], f"{key} went back in time"
        self.table[key] = update

    def _announcement(self, record):
        news = json.loads(record.value())
        if news["type"] == "complete":
            self._markers[news["shard"]] = news["model"]

    def _account_for_every_event(self):
        applied = self._arrived["user"] & self._arrived["item"]
        lost = self._traffic.sent.keys() - applied - self._arrived["dead"]
        assert not lost, f"{len(lost)} events are lost"
        self.counts["applied"], self.counts["dead"] = len(applied), len(self._arrived["dead"])

    def _compare_table(self, manifest):
        snapshot, events = self._deployment.store.open(manifest), self._traffic.events
        stored = (
            (user, item, value if value == value else None, seconds)
            for user, item, value, seconds in as_tuples(snapshot.events())
        )
        invented = set(stored).difference(self._trained_on, events)
        assert not invented, f"the snapshot has {len(invented)} ratings that were never sent"

        expected = expected_table(snapshot, events)
        found = {(key, update["model"], update["ratings"]) for key, update in self.table.items()}
        wrong = found ^ {(key, manifest.model, count) for key, (_, count) in expected.items()}
        assert not wrong, f"{len(wrong)} wrong counts or models, such as {sorted(wrong)[:4]}"
        vectors = np.array([self.table[key]["vector"] for key in expected])
        error = np.abs(vectors - [vector for vector, _ in expected.values()]).max()
        assert error < TOLERANCE, f"a vector is off by {error}"
        assert self._markers == dict.fromkeys(range(manifest.shards), manifest.model)
        self.largest_error = max(self.largest_error, float(error))
        self.counts["compared"] += len(expected)
