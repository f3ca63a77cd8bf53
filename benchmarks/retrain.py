"""The whole `foldin retrain` command with 5% new ratings, beside `train` on the same ratings."""

import shutil
import subprocess
from functools import partial
from pathlib import Path
from statistics import median

from msgspec.structs import replace

import foldin
from benchmarks.common import in_turns, seconds, splits, spread
from benchmarks.contenders import broker_and_store, running
from benchmarks.results import Lead, publish
from benchmarks.workers import command
from foldin.settings import Settings
from foldin_cli.produce import RatingsProducer

RANK, NEW_SHARE, WITHIN = 50, 0.05, 2


def retrain_a_copy(settings: Settings) -> float:
    copy = shutil.copytree(settings.store, Path(settings.store).with_name("copy"))
    retrain = command("retrain", replace(settings, store=str(copy)))
    taken = seconds(partial(subprocess.run, retrain, check=True, capture_output=True))
    shutil.rmtree(copy)
    return taken


def main() -> None:
    rows, leads = [], []
    for name, every, _ in splits(0):
        cut = int(len(every) / (1 + NEW_SHARE))
        with broker_and_store(every[:cut], rank=RANK, sweeps=None) as settings:
            with running("foldin", settings) as worker:
                RatingsProducer(worker.settings).send(every[cut:])
                worker.wait_until_done()
            train = partial(seconds, partial(foldin.train, every, RANK))
            runs = in_turns({"retrain": partial(retrain_a_copy, worker.settings), "train": train})
        ratio = median(runs["retrain"]) / median(runs["train"])
        leads.append(Lead(f"retrain, {name}, beside our train", 1 / ratio, 1 / WITHIN))
        rows.append([name, *(spread(own, ".1f") for own in runs.values()), f"{ratio:.2f}"])
    header = ["Seconds", "`foldin retrain`", "`foldin.train`", f"Ratio (goal: at most {WITHIN})"]
    publish("retrain", header, rows, leads)


if __name__ == "__main__":
    main()
