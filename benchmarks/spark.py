"""foldin train on Spark: beside MLlib, against size and workers, and at the Netflix Prize's size.

Every run is a whole command from a cold process: it reads Parquet and writes its model.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet

from benchmarks.common import ITEMS, RATINGS, USERS, spread
from benchmarks.standalone import environment, standalone
from foldin.synthetic import synthetic_ratings

RANK, SWEEPS = 50, 10
LOCAL_2 = "--engine", "spark", "--spark-master", "local[2]"


class Run(NamedTuple):
    seconds: float
    sweeps: list[float]  # the seconds of each but the first
    peak: int  # bytes, of all its processes together
    own_peak: int  # of the command's own process: under Spark, the driver's Python
    scratch: int  # the most bytes in Spark's scratch folder

    def __str__(self) -> str:
        sizes = self.peak, self.own_peak, self.scratch
        return (
            "{:6.1f} s, {:5.2f} s a sweep; GiB: {:.1f} in all, {:.1f} own, {:.1f} scratch".format(
                self.seconds, statistics.median(self.sweeps), *(size / 2**30 for size in sizes)
            )
        )


def write(path: Path, users: int, items: int, count: int) -> None:
    ratings = synthetic_ratings(users, items, count)
    columns = {"user": ratings.users.codes, "item": ratings.items.codes, "rating": ratings.values}
    pyarrow.parquet.write_table(pa.table(columns | {"timestamp": ratings.times // 1000}), path)


def ratings_file(folder: Path, count: int, shape: tuple[int, int] | None = None) -> Path:
    """By default with as many ratings a user as MovieLens 10M, and its items."""
    path, shape = folder / f"{count}.parquet", shape or (USERS * count // RATINGS, ITEMS)
    if not path.exists():
        with ProcessPoolExecutor(1) as pool:  # which gives its memory back
            pool.submit(write, path, *shape, count).result()
    return path


def measured(command: list[object], folder: Path, look_seconds: float) -> Run:
    scratch, started, peaks = Path(mkdtemp(dir=folder)), time.perf_counter(), np.zeros(3, int)
    env = environment() | {"SPARK_LOCAL_DIRS": str(scratch)}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with psutil.Popen([*map(str, command)], env=env, **output) as job, ThreadPoolExecutor() as pool:
        lines = pool.submit(list, ((time.perf_counter(), line) for line in job.stdout))
        while True:
            with suppress(TimeoutError):
                lines.result(look_seconds)
                break
            with suppress(psutil.Error, OSError):
                sizes = [each.memory_info().rss for each in (job, *job.children(recursive=True))]
                on_disk = sum(path.stat().st_size for path in scratch.rglob("*"))
                peaks = np.maximum(peaks, [sum(sizes), sizes[0], on_disk])
        if job.wait():
            sys.exit("".join(line for _, line in lines.result()))
    ends = [at for at, line in lines.result() if line.startswith("  sweep")]
    return Run(time.perf_counter() - started, np.diff(ends).tolist(), *peaks.tolist())


def train(file: Path, *options: object, sweeps: int = SWEEPS, look_seconds: float = 1) -> Run:
    with TemporaryDirectory(dir=file.parent) as store:
        command = [sys.executable, "-m", "foldin_cli", "train", file, "--store", store]
        command += ["--rank", RANK, "--sweeps", sweeps, *options]
        return measured(command, file.parent, look_seconds)


def mllib(file: Path, blocks: int) -> Run:
    out = Path(mkdtemp(dir=file.parent), "model")
    command = [sys.executable, "-m", "benchmarks.mllib", file, out, RANK, SWEEPS, blocks]
    return measured(command, file.parent, 1)


def peer(folder: Path, rounds: int) -> None:
    file, seconds = ratings_file(folder, RATINGS), defaultdict(list)
    for _ in range(rounds):
        seconds["foldin"].append(train(file, *LOCAL_2).seconds)
        seconds["MLlib"].append(mllib(file, blocks=2).seconds)
    seconds["MLlib, its default 10 blocks, once"].append(mllib(file, blocks=10).seconds)
    for name, figures in seconds.items():
        print(f"{name:36} {spread(figures, '.1f')} s")
    own, *theirs = map(statistics.median, seconds.values())
    print(f"foldin is {min(theirs) / own:.2f} times as fast")


def size(folder: Path, _: int) -> None:
    for count in 2_500_000, 5_000_000, 10_000_000, 20_000_000:
        print(f"{count:>11,} ratings {train(ratings_file(folder, count), *LOCAL_2)}")


def workers(folder: Path, _: int) -> None:
    for count in 1, 2:
        with standalone(Path(mkdtemp(dir=folder)), count) as cluster:
            options = "--engine", "spark", "--spark-master", cluster.url
            print(f"{count} worker(s) {train(ratings_file(folder, RATINGS), *options)}")


def steady(folder: Path, _: int) -> None:
    sweeps = train(ratings_file(folder, 2_500_000), *LOCAL_2, sweeps=101).sweeps
    print("Median seconds of each ten sweeps:", np.median(np.reshape(sweeps, (10, 10)), 1).round(2))


def netflix(folder: Path, _: int) -> None:
    file = ratings_file(folder, 100_000_000, (480_189, 17_770))
    for name, options in {"local": (), "spark": LOCAL_2}.items():
        print(f"{name} {train(file, *options, look_seconds=0.1)}")


def main() -> None:
    experiments = {run.__name__: run for run in (peer, size, workers, steady, netflix)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"default: {', '.join(experiments)}")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as Spark's documentation advises
    with TemporaryDirectory() as folder:
        train(ratings_file(Path(folder), 100_000))  # compiles the solver
        for name in arguments.names or experiments:
            experiments[name](Path(folder), arguments.rounds)


if __name__ == "__main__":
    main()
