"""From shard assignment to ready, with 20M ratings in the snapshot and 1M in the log."""

import argparse
import json
import time
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import PARSER, SHAPES, in_turns, spread
from benchmarks.results import publish
from benchmarks.workers import memory, running_worker, wait_until_caught_up
from foldin.ratings import Ratings
from foldin.settings import Settings
from foldin.synthetic import synthetic_ratings
from foldin_batch import jobs
from foldin_cli.broker.server import running_broker
from foldin_cli.produce import RatingsProducer

(USERS, ITEMS, RATINGS), EVENTS = SHAPES["20M"], 1_000_000
ARRIVALS = {EVENTS: "the events had come as one backlog", 1000: "they had come 1,000 at a time"}


def fill_log(settings: Settings, events: Ratings, at_once: int, log: Path) -> None:
    """The fewer events come at once, the more and the smaller are the log's records."""
    producer = RatingsProducer(settings)
    with running_worker(settings, log) as worker:
        wait_until_caught_up(settings, worker, model=1)
        for start in range(0, len(events), at_once):
            producer.send(events[start : start + at_once])
            time.sleep(0.01)
        wait_until_caught_up(settings, worker, model=1)


def restart(settings: Settings, log: Path) -> tuple[float, float]:
    """The seconds, and the megabytes that the worker then has of its own."""
    with running_worker(settings, log) as worker:
        while "replayed the log" not in log.read_text():
            if worker.poll() is not None:
                raise RuntimeError(log.read_text())
            time.sleep(0.2)
        used = memory(worker)["own"] / 1e6
    lines = map(json.loads, log.read_text().splitlines())
    at = {line["message"].split()[0]: datetime.fromisoformat(line["time"]) for line in lines}
    return (at["replayed"] - at["assigned"]).total_seconds(), used


def three_sweeps(settings: Settings) -> float:
    """Of a retrain, without what comes before them."""

    class EnoughError(Exception):
        pass

    def note(_: object) -> None:
        times.append(time.perf_counter())
        if len(times) == 4:
            raise EnoughError  # so that nothing is promoted

    times: list[float] = []
    try:
        jobs.retrain(settings, note)
    except EnoughError:
        return times[-1] - times[0]
    raise AssertionError("the retrain had too few sweeps")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, parents=[PARSER])
    parser.add_argument("--rank", type=int, default=32)
    arguments = parser.parse_args()
    ratings = synthetic_ratings(USERS, ITEMS, RATINGS + EVENTS)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        bootstrap = stack.enter_context(running_broker(folder / "kafka")).bootstrap
        store, log = str(folder / "store"), folder / "worker.log"
        model = {"sweeps": 4, "rank": arguments.rank}
        jobs.train(Settings(store, model=model), [ratings[:RATINGS]], lambda _: None)
        logs = {n: Settings(store, bootstrap, f"{n}.") for n in ARRIVALS}
        for at_once, settings in logs.items():
            fill_log(settings, ratings[RATINGS:], at_once, log)
        restarts = {ARRIVALS[n]: partial(restart, settings, log) for n, settings in logs.items()}
        runs = in_turns(restarts | {"sweeps": partial(three_sweeps, logs[EVENTS])})
    rows = []
    for name in restarts:
        seconds, sizes = zip(*runs[name], strict=True)
        rows.append([f"Restart; {name}", spread(seconds, ".1f"), f"{max(sizes):,.0f}"])
    sweeps = spread(runs["sweeps"], ".1f")
    rows.append(["Three sweeps of a retrain on the same ratings", sweeps, ""])
    publish("restart", ["", "Seconds", "The worker's own memory, MB"], rows)


if __name__ == "__main__":
    main()
