"""The demo's second half: simulated traffic, a flood of new items, the alarm and the cure."""

import time
from collections.abc import Callable

import numpy as np

import foldin
from foldin.ratings import Ratings
from foldin.settings import Settings
from foldin.store import Store
from foldin.wire.reports import Report
from foldin_cli.demo.system import System
from foldin_cli.terminal import working

_RATE, _TICK_SECONDS = 1000, 0.2
_NEW_ITEMS = 100
_FLOOD, _AFTERMATH = 0.6, 0.05  # the new items' share
_PATIENCE_SECONDS = 60


class Traffic:
    """Users and items as active as in the snapshot, rated as it predicts, with its usual error."""

    def __init__(self, system: System, settings: Settings, known: Ratings) -> None:
        self._system, self._known, self._random = system, known, np.random.default_rng(0)
        self._model, self._facts = (
            foldin.load(settings.store),
            Store(settings.store).serving().facts,
        )

    def flow(
        self, new_share: float, until: Callable[[Report], object], seconds: float, rate: int = _RATE
    ) -> Report:
        """For at most so long."""
        deadline = time.monotonic() + seconds
        while True:
            for _ in range(round(1 / _TICK_SECONDS)):
                self._system.producer.send(self._ratings(round(rate * _TICK_SECONDS), new_share))
                time.sleep(_TICK_SECONDS)
            report = self._system.report()
            if until(report) or time.monotonic() > deadline:
                return report

    def _ratings(self, count: int, new_share: float) -> Ratings:
        """Each new item is liked as an old one is."""
        random, known = self._random, self._known
        new = random.random(count) < new_share
        rows = random.integers(0, np.where(new, _NEW_ITEMS, len(known)))
        users, items = (
            known.users.take(random.integers(0, len(known), count)),
            known.items.take(rows),
        )
        noise = random.normal(0, 0.9 * (self._facts.unseen_rmse or 0), count).astype(np.float32)
        # In the order of the noisy predictions, the values are dealt out as the snapshot has them.
        places = (self._model.predict(users, items) + noise).argsort().argsort()
        reference = self._facts.reference
        values = np.sort(random.choice(reference.levels, count, p=reference.level_shares))[places]
        names = [
            f"new-{row}" if is_new else item
            for item, row, is_new in zip(items, rows, new, strict=True)
        ]
        return Ratings(users, names, values)


def show_drift(system: System, traffic: Traffic, store: Store) -> None:
    def verdict(report: Report) -> str:
        found = report.drift.verdict
        return f"\n   The verdict: {found.level.replace('_', ' ')}. {found.reason}"

    with working("Simulating ordinary traffic"):
        report = traffic.flow(0, lambda _: False, seconds=9)
    print(f"7. Simulated ordinary traffic.{verdict(report)}")

    with working("Flooding"):
        report = traffic.flow(
            _FLOOD, lambda found: found.drift.verdict.level == "drift", _PATIENCE_SECONDS
        )
    print(f"8. Launched {_NEW_ITEMS} new items, with {_FLOOD:.0%} of the ratings.{verdict(report)}")

    with working("Waiting for foldin retrain --watch"):
        system.start("retrain", "--watch")
        report = traffic.flow(
            _FLOOD, lambda found: found.model > 1 or store.journal.rejections(1), np.inf
        )
    if report.model == 1:
        print(f"9. The gate objects: {store.journal.rejections(1)[-1].review.objection}.")
        return
    print("9. The watcher has retrained, and the stream has swapped to model 2 without stopping.")

    with working("Recovering"):
        traffic.flow(_AFTERMATH, lambda _: False, seconds=6)
        report = traffic.flow(_AFTERMATH, lambda found: found.drift.verdict.level == "healthy", 10)
    print(f"10. The launch has died down, and the model knows the new items.{verdict(report)}")


def keep_going(traffic: Traffic) -> None:
    traffic.flow(_AFTERMATH, lambda _: False, np.inf, rate=50)
