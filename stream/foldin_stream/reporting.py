"""Adding up every worker's statistics into reports. Handed the records and the time."""

from collections import Counter, defaultdict
from collections.abc import Callable

import numpy as np

from foldin.drift.verdict import Verdict
from foldin.drift.window import Drift, Window
from foldin.snapshot import Facts
from foldin.wire.reports import Pipeline, Report
from foldin.wire.stats import Pulse, Retrainer, Scored
from foldin_stream.metrics import LATENCY_BOUNDS

_WORKER_SILENCE, _RETRAINER_SILENCE = 10_000, 30_000  # milliseconds, after which they are gone
_QUANTILES = {"p50": 0.5, "p99": 0.99}
_NO_MODEL = Drift(Verdict("too_little_data", "No model is being served yet."))


class Reporter:
    """Goes on from the `last` report, once it is given the records from its `window_from` on."""

    def __init__(self, facts_of: Callable[[int], Facts], last: Report | None) -> None:
        self._facts_of, self._model = facts_of, last.model if last else 0
        self._reported_to = self._read_to = last.read_to if last else 0
        self._window = Window(last.drift.farthest if last else None)
        self._pulses: dict[str, Pulse] = {}
        self._dead_letters = Counter[str]()
        self._retrainer = last.retrainer if last else None

    def add(self, offset: int, news: Scored | Pulse | Retrainer) -> None:
        self._read_to = offset + 1
        if isinstance(news, Retrainer):
            self._retrainer = news
            return
        if news.model > self._model:
            self._window, self._model = Window(), news.model
        if isinstance(news, Pulse):
            self._pulses[news.worker] = news
            if offset >= self._reported_to:
                self._dead_letters.update(news.done.get("dead_letters", {}))
        elif news.model == self._model:
            self._window.add(offset, news)

    def report(self, now: int) -> Report:
        """Its window has all ratings since the last report, so that none goes unjudged."""
        self._window.shorten(self._reported_to)
        drift = self._window.drift(self._facts_of(self._model)) if self._model else _NO_MODEL
        first = self._window.first_offset
        self._pulses = {w: p for w, p in self._pulses.items() if now - p.time < _WORKER_SILENCE}
        pipeline = _pipeline(list(self._pulses.values()), dict(self._dead_letters))
        if self._retrainer and now - self._retrainer.time > _RETRAINER_SILENCE:
            self._retrainer = None
        self._reported_to = self._read_to
        self._dead_letters.clear()
        start = self._read_to if first is None else first
        return Report(now, self._model, drift, pipeline, self._retrainer, start, self._read_to)


def _pipeline(pulses: list[Pulse], dead_letters: dict[str, float]) -> Pipeline:
    lag, rates = defaultdict[str, float](float), defaultdict[str, dict[str, float]](dict)
    for pulse in pulses:
        for stage, records in pulse.lag.items():
            lag[stage] += records
        for name, by_label in pulse.done.items():
            for label, growth in by_label.items():
                rates[name][label] = rates[name].get(label, 0) + growth / pulse.seconds

    def means(name: str) -> dict[str, float]:
        return {at: rates[f"{name}_sum"].get(at, 0) / n for at, n in rates[f"{name}_count"].items()}

    return Pipeline(
        workers=len(pulses),
        events_a_second=sum(rates["events"].values()),
        lag=dict(lag),
        latency=_quantiles(rates["latency_seconds_bucket"]),
        batch_events=means("batch_events"),
        batch_seconds=means("batch_seconds"),
        dead_letters=dead_letters,
    )


def _quantiles(buckets: dict[str, float]) -> dict[str, float]:
    """Each bucket counts all up to its bound. Those that count nothing are absent."""
    if not buckets:
        return {}
    bounds = [0, *LATENCY_BOUNDS]
    shares = [buckets.get(str(float(bound)), 0) / buckets["+Inf"] for bound in bounds]
    return {name: float(np.interp(share, shares, bounds)) for name, share in _QUANTILES.items()}
