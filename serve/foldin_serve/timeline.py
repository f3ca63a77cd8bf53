"""The last day's reports as series for charts. They come from Kafka, so a restart keeps them."""

import math
import time
from collections import Counter, deque
from collections.abc import Mapping
from contextlib import closing
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from confluent_kafka import TopicPartition

from foldin.arrays import Floats
from foldin.drift.verdict import RULES
from foldin.ids import KINDS
from foldin.kafka.clients import new_admin, new_consumer
from foldin.kafka.follower import Follower
from foldin.kafka.reading import receive
from foldin.kafka.retry import TIMEOUT
from foldin.kafka.topics import existing
from foldin.settings import Settings
from foldin.times import DAY, now
from foldin.wire.reports import Report, decode_report

_POINTS = 300
_SILENT_SECONDS = 60
_GROUPS: dict[str, list[str]] = {
    "signal": list(RULES),
    "rmse": ["live", "frozen"],
    "share": ["new_users", "unsettled"],
    "movement": list(KINDS),
    "events": ["rate"],
    "lag": ["intake", "fold"],
    "latency": ["p50", "p99"],
    "batch": ["intake", "fold"],
    "stage": ["intake", "fold", "publish"],
}
SERIES = [f"{group}.{name}" for group, names in _GROUPS.items() for name in names]


class _Point(NamedTuple):
    time: int
    model: int
    figures: Floats
    dead_letters: dict[str, float]


class Timeline(Follower):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings, self._points = settings, deque[_Point]()
        self.latest: Report | None = None

    def since(self, start: int) -> dict[str, object]:
        """Where there are too many points, each stretch shows its largest figures."""
        points = [point for point in list(self._points) if point.time >= start]
        dead_letters = sum(
            (Counter(point.dead_letters) for point in points if point.dead_letters), Counter[str]()
        )
        swaps = [
            (later.time, later.model)
            for one, later in pairwise(points)
            if 0 < one.model != later.model
        ]
        step = max(1, math.ceil(len(points) / _POINTS))
        figures = np.array([point.figures for point in points]).reshape(len(points), len(SERIES))
        largest = [
            some[np.abs(np.nan_to_num(some)).argmax(axis=0), np.arange(len(SERIES))]
            for some in (figures[at : at + step] for at in range(0, len(points), step))
        ]
        series = dict(zip(SERIES, np.reshape(largest, (-1, len(SERIES))).T.tolist(), strict=True))
        times = [point.time for point in points[::step]]
        return {"times": times, "series": series, "swaps": swaps, "dead_letters": dead_letters}

    def _follow(self) -> None:
        settings, heard = self._settings, time.monotonic()
        topic = existing(new_admin(settings), settings.names.reports).name
        start = self._points[-1].time + 1 if self._points else now() - DAY
        reader = new_consumer(settings, settings.names.reader_group, auto_offset_reset="earliest")
        with closing(reader):
            reader.assign(reader.offsets_for_times([TopicPartition(topic, 0, start)], TIMEOUT))
            self.trouble = None
            # After a silence it starts again: a client may never find a restarted cluster.
            while not self._stop.is_set() and time.monotonic() - heard < _SILENT_SECONDS:
                for record in receive(reader, 10_000, 0.2):
                    self._add(record.value() or b"")
                    heard = time.monotonic()

    def _add(self, data: bytes) -> None:
        try:
            report = decode_report(data)
        except ValueError:
            return  # foldin did not write it
        if self._points and report.time <= self._points[-1].time:
            return
        found = _figures(report)
        figures = np.array([found.get(name, np.nan) for name in SERIES], np.float32)
        self._points.append(
            _Point(report.time, report.model, figures, report.pipeline.dead_letters)
        )
        self.latest = report
        while self._points[0].time < report.time - DAY:
            self._points.popleft()


def _figures(report: Report) -> dict[str, float]:
    drift, pipeline, overall = report.drift, report.pipeline, report.drift.overall
    groups: dict[str, Mapping[Any, float]] = {
        "signal": {name: signal.value for name, signal in drift.verdict.signals.items()},
        "rmse": {"live": overall.live.rmse, "frozen": overall.frozen.rmse} if overall else {},
        "share": drift.shares,
        "movement": drift.movement,
        "events": {"rate": pipeline.events_a_second},
        "lag": pipeline.lag,
        "latency": pipeline.latency,
        "batch": pipeline.batch_events,
        "stage": pipeline.batch_seconds,
    }
    return {
        f"{group}.{name}": value for group, own in groups.items() for name, value in own.items()
    }
