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

from benchmarks.common import trained_and_later
from benchmarks.workers import command, memory, running_worker, wait_until_caught_up
from foldin.ratings import Ratings
from foldin.settings import Settings
from foldin_batch import jobs
from foldin_cli.broker.server import running_broker
from foldin_cli.produce import RatingsProducer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--rate", type=int, default=5000, help="events a second")
    arguments = parser.parse_args()
    (known, _), random = trained_and_later(0, scale=0.2), np.random.default_rng(0)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        bootstrap = stack.enter_context(running_broker(folder / "kafka")).bootstrap
        settings = Settings(str(folder / "store"), bootstrap, model={"sweeps": 3})
        jobs.train(settings, [known], lambda _: None)
        producer = RatingsProducer(settings)
        worker = stack.enter_context(running_worker(settings, folder / "worker.log"))
        wait_until_caught_up(settings, worker, model=1)
        print(f"{len(known):,} synthetic ratings, {arguments.rate:,} events a second")
        started, ticks = time.monotonic(), 0
        for minute in range(1, arguments.minutes + 1):
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            retrain, samples = (
                subprocess.Popen([*command("retrain", settings), "--force"], **quiet),
                [],
            )
            while ticks < 600 * minute:
                pairs = known[random.integers(0, len(known), arguments.rate // 10)]
                values = random.integers(1, 6, len(pairs))
                producer.send(Ratings(pairs.users, pairs.items, values))
                samples.append(memory(worker))
                ticks += 1
                time.sleep(max(0, started + ticks / 10 - time.monotonic()))
            if retrain.wait():
                raise RuntimeError("a retrain failed")
            own, mapped = (
                np.array([at[name] for at in samples]) / 1e6 for name in ("own", "mapped")
            )
            sizes = (
                f"own {np.median(own):.0f} MB (most {own.max():.0f}), mapped {mapped.max():.0f} MB"
            )
            print(f"minute {minute:2}, model {minute + 1:2}: {sizes}", flush=True)
        wait_until_caught_up(settings, worker, model=arguments.minutes + 1)
        print(f"caught up after {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main()
