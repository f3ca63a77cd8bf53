"""A worker's memory under steady traffic, with a retrain every minute.

The events rate the snapshot's own pairs again, so the model does not grow and nor should memory.
Their values are random, so the retrains are forced.
"""

import argparse
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import PARSER, trained_and_later
from benchmarks.results import publish
from benchmarks.workers import command, memory, running_worker, wait_until_caught_up
from foldin.ratings import Ratings
from foldin.settings import Settings
from foldin_batch import jobs
from foldin_cli.broker.server import running_broker
from foldin_cli.produce import RatingsProducer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, parents=[PARSER])
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--rate", type=int, default=5000, help="events a second")
    arguments = parser.parse_args()
    (known, _), random = trained_and_later(0, scale=0.2), np.random.default_rng(0)
    minutes = range(1, arguments.minutes + 1)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        bootstrap = stack.enter_context(running_broker(folder / "kafka")).bootstrap
        settings = Settings(str(folder / "store"), bootstrap, model={"sweeps": 3})
        jobs.train(settings, [known], lambda _: None)
        producer = RatingsProducer(settings)
        worker = stack.enter_context(running_worker(settings, folder / "worker.log"))
        wait_until_caught_up(settings, worker, model=1)
        started, ticks, samples = time.monotonic(), 0, []
        for minute in minutes:
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            retrain = subprocess.Popen([*command("retrain", settings), "--force"], **quiet)
            while ticks < 600 * minute:
                pairs = known[random.integers(0, len(known), arguments.rate // 10)]
                values = random.integers(1, 6, len(pairs))
                producer.send(Ratings(pairs.users, pairs.items, values))
                samples.append(memory(worker))
                ticks += 1
                time.sleep(max(0, started + ticks / 10 - time.monotonic()))
            if retrain.wait():
                raise RuntimeError("a retrain failed")
        wait_until_caught_up(settings, worker, model=arguments.minutes + 1)
    rows = []
    for name, label in {"own": "The worker's own", "mapped": "Mapped files and libraries"}.items():
        sizes = np.reshape([at[name] / 1e6 for at in samples], (len(minutes), -1))
        rows.append([label, *map("{:.0f}".format, [*np.median(sizes, axis=1), sizes.max()])])
    publish("soak", ["MB in minute", *map(str, minutes), "Most"], rows)


if __name__ == "__main__":
    main()
