"""Each worker sends a pulse. The one with shard 0 also reads all statistics and reports on them."""

import logging
import time
import uuid
from contextlib import suppress
from functools import lru_cache
from threading import Event

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient

from foldin.errors import FoldinError
from foldin.kafka.clients import new_consumer
from foldin.kafka.reading import receive
from foldin.kafka.reports import latest_report
from foldin.kafka.sending import Announcer
from foldin.kafka.topics import Topic, config_of, end_offsets, start_offsets
from foldin.settings import Settings
from foldin.store import Store
from foldin.times import now
from foldin.wire.reports import Report, encode_report
from foldin.wire.stats import Pulse, decode_stats, encode_stats
from foldin_stream import gauges, metrics
from foldin_stream.reporting import Reporter

_EVERY_SECONDS = 2.0
_SURVEY_EVERY = 5  # reports
_log = logging.getLogger("foldin.drift")


class Monitor:
    """Its troubles are logged, and never stop or hold up the ratings."""

    hindrance = None

    def __init__(
        self,
        settings: Settings,
        admin: AdminClient,
        topics: dict[str, Topic],
        leading: Event,
        stop: Event,
    ) -> None:
        self._settings, self._admin, self._topics = settings, admin, topics
        self._leading, self._stop = leading, stop
        self._name, self._announcer = uuid.uuid4().hex, Announcer(settings)
        self._counted, self._counted_at = metrics.counts(), time.monotonic()
        self._leader: _Leader | None = None

    def step(self) -> None:
        if self._stop.wait(_EVERY_SECONDS):
            return
        names = self._settings.names
        self._announcer.announce(names.stats, encode_stats(self._pulse()))
        try:
            if not self._leading.is_set():
                self.close()
                return
            self._leader = self._leader or _Leader(self._settings, self._admin, self._topics)
            if report := self._leader.report():
                self._announcer.announce(names.reports, encode_report(report))
        except (FoldinError, KafkaException) as error:
            metrics.ERRORS.labels("report").inc()
            _log.warning("could not report: %s", error)
            self.close()

    def close(self) -> None:
        if self._leader:
            self._leader.close()
        self._leader = None

    def _pulse(self) -> Pulse:
        before, since = self._counted, self._counted_at
        self._counted, self._counted_at = metrics.counts(), time.monotonic()
        done: dict[str, dict[str, float]] = {}
        for (name, label), count in self._counted.items():
            if growth := count - before.get((name, label), 0):
                done.setdefault(name, {})[label] = growth
        model, lag = int(metrics.values(metrics.MODEL)[""]), metrics.values(metrics.LAG)
        return Pulse(self._name, now(), self._counted_at - since, model, lag, done)


class _Leader:
    def __init__(self, settings: Settings, admin: AdminClient, topics: dict[str, Topic]) -> None:
        self._admin, self._store, names = admin, Store(settings.store), settings.names
        self._ratings, self._log = topics[names.ratings], topics[names.log]
        last = latest_report(settings, admin)
        self._reporter = Reporter(lru_cache(1)(lambda at: self._store.manifest(at).facts), last)
        self._level, self._reports = last.drift.verdict.level if last else None, 0
        self._consumer = new_consumer(
            settings, names.reader_group, enable_partition_eof=True, auto_offset_reset="earliest"
        )
        self._consumer.assign([TopicPartition(names.stats, 0, last.window_from if last else 0)])
        self._caught_up = False

    def report(self) -> Report | None:
        while records := receive(self._consumer, 10_000, 0.1, self._at_end):
            for record in records:
                with suppress(ValueError):  # foldin did not write it
                    self._reporter.add(record.offset(), decode_stats(record.value() or b""))
            if self._caught_up and len(records) < 1000:
                break
        if not self._caught_up:
            return None
        report = self._reporter.report(now())
        if (verdict := report.drift.verdict).level != self._level:
            self._level, fields = verdict.level, {"verdict": verdict.level, "model": report.model}
            _log.info("%s: %s", verdict.level.replace("_", " "), verdict.reason, extra=fields)
        gauges.show(report)
        if self._reports % _SURVEY_EVERY == 0:
            self._survey()
        if not self._reports:
            gauges.export()
        self._reports += 1
        return report

    def close(self) -> None:
        gauges.hide()
        self._consumer.close()

    def _at_end(self, _: object) -> None:
        self._caught_up = True

    def _survey(self) -> None:
        admin = self._admin
        gauges.LOG_RECORDS.set(
            sum(end_offsets(admin, self._log)) - sum(start_offsets(admin, self._log))
        )
        retention = int(config_of(admin, self._ratings).get("retention.ms", -1))
        gauges.INPUT_RETENTION.set(retention / 1000 if retention >= 0 else float("inf"))
        with suppress(FoldinError):  # fold reports the store's troubles
            gauges.show_store(self._store)
