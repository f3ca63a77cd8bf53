"""From shard assignment to ready, with 20M ratings in the snapshot and 1M in the log."""

import argparse
import json
import statistics
import time
from collections import defaultdict
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import spread
from benchmarks.workers import memory, running_worker, wait_until_caught_up
from foldin.ratings import Ratings
from foldin.settings import Settings
from foldin.synthetic import synthetic_ratings
from foldin_batch import jobs
from foldin_cli.broker.server import running_broker
from foldin_cli.produce import RatingsProducer

USERS, ITEMS, RATINGS, EVENTS = 138_493, 26_744, 20_000_000, 1_000_000  # as MovieLens 20M


def fill_log(settings: Settings, events: Ratings, at_once: int, log: Path) -> None:
    """The fewer events come at once, the more and the smaller are the log's records."""
    producer = RatingsProducer(settings)
    with running_worker(settings, log) as worker:
        wait_until_caught_up(settings, worker, model=1)
        for start in range(0, len(events), at_once):
            producer.send(events[start : start + at_once])
            time.sleep(0.01)
        wait_until_caught_up(settings, worker, model=1)


def restart(settings: Settings, log: Path) -> tuple[float, dict[str, int]]:
    with running_worker(settings, log) as worker:
        while "replayed the log" not in log.read_text():
            if worker.poll() is not None:
                raise RuntimeError(log.read_text())
            time.sleep(0.2)
        used = memory(worker)
    lines = map(json.loads, log.read_text().splitlines())
    at = {line["message"].split()[0]: datetime.fromisoformat(line["time"]) for line in lines}
    return (at["replayed"] - at["assigned"]).total_seconds(), used


def three_sweeps(settings: Settings) -> tuple[float, float]:
    """The sweeps alone, and the rest of a retrain up to its third sweep."""

    class EnoughError(Exception):
        pass

    def note(_: object) -> None:
        times.append(time.perf_counter())
        if len(times) == 5:
            raise EnoughError  # so that nothing is promoted

    times = [time.perf_counter()]
    try:
        jobs.retrain(settings, note)
    except EnoughError:
        return times[4] - times[1], times[3] - times[0]
    raise AssertionError("the retrain had too few sweeps")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rank", type=int, default=32)
    arguments = parser.parse_args()
    ratings, seconds = synthetic_ratings(USERS, ITEMS, RATINGS + EVENTS), defaultdict(list)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        bootstrap = stack.enter_context(running_broker(folder / "kafka")).bootstrap
        store, log = str(folder / "store"), folder / "worker.log"
        model = {"sweeps": 4, "rank": arguments.rank}
        jobs.train(Settings(store, model=model), [ratings[:RATINGS]], lambda _: None)
        logs = {n: Settings(store, bootstrap, f"{n}.") for n in (EVENTS, 1000)}
        for at_once, settings in logs.items():
            fill_log(settings, ratings[RATINGS:], at_once, log)
        for _ in range(arguments.rounds):
            for at_once, settings in logs.items():
                ready, used = restart(settings, log)
                seconds[f"restart, events came {at_once:,} at a time"].append(ready)
            sweeps, so_far = three_sweeps(logs[EVENTS])
            seconds["three sweeps alone"].append(sweeps)
            seconds["a retrain up to its third sweep"].append(so_far)
    sweeps = statistics.median(seconds["three sweeps alone"])
    for name, figures in seconds.items():
        print(f"{name:44} {spread(figures, '.2f')} s, {statistics.median(figures) / sweeps:.2f}")
    print(", ".join(f"{name} {size / 1e6:,.0f} MB" for name, size in used.items()))


if __name__ == "__main__":
    main()
