"""foldin train on Spark: beside MLlib, against size and workers, and at the Netflix Prize's size.

Every run is a whole command from a cold process: it reads Parquet and writes its model.
`--only` takes peer, size, workers, steady or netflix.
"""

import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from typing import NamedTuple

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet

from benchmarks.common import ITEMS, RATINGS, USERS, chosen, in_turns, spread
from benchmarks.results import Lead, publish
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


def publish_times(name: str, title: str, runs: dict[str, Run]) -> None:
    in_all = ["Seconds in all", *(f"{run.seconds:.1f}" for run in runs.values())]
    sweeps = ["A sweep", *(f"{median(run.sweeps):.2f}" for run in runs.values())]
    publish(name, [title, *runs], [in_all, sweeps])


def peer(folder: Path) -> None:
    file = ratings_file(folder, RATINGS)
    contenders = {
        "`foldin train --engine spark`": lambda: train(file, *LOCAL_2).seconds,
        "MLlib's ALS with native OpenBLAS, Kryo and 2 blocks": lambda: mllib(file, 2).seconds,
    }
    runs, default = in_turns(contenders), mllib(file, 10).seconds
    own, theirs = map(median, runs.values())
    rows = [[name, spread(found, ".1f")] for name, found in runs.items()]
    rows.append(["The same with its default 10 blocks, once", f"{default:.1f}"])
    rows.append(["foldin's lead", Lead("Spark", min(theirs, default) / own, goal=1)])
    publish("spark-peer", ["10M ratings on `local[2]`", "Seconds"], rows)


def size(folder: Path) -> None:
    counts = 2_500_000, 5_000_000, 10_000_000, 20_000_000
    runs = {f"{count / 1e6:g}M": train(ratings_file(folder, count), *LOCAL_2) for count in counts}
    publish_times("spark-size", "Ratings, on `local[2]`", runs)


def workers(folder: Path) -> None:
    runs = {}
    for count in 1, 2:
        with standalone(Path(mkdtemp(dir=folder)), count) as cluster:
            options = "--engine", "spark", "--spark-master", cluster.url
            runs[str(count)] = train(ratings_file(folder, RATINGS), *options)
    publish_times("spark-workers", "Standalone workers of one core, 10M ratings", runs)


def steady(folder: Path) -> None:
    sweeps = train(ratings_file(folder, 2_500_000), *LOCAL_2, sweeps=101).sweeps
    row = ["Median seconds", f"{median(sweeps[:10]):.2f}", f"{median(sweeps[-10:]):.2f}"]
    publish("spark-steady", ["100 sweeps on 2.5M ratings", "The first ten", "The last ten"], [row])


def netflix(folder: Path) -> None:
    file, rows = ratings_file(folder, 100_000_000, (480_189, 17_770)), []
    for name, options in {"Local engine": (), "Spark, `local[2]`": LOCAL_2}.items():
        seconds, sweeps, *sizes = train(file, *options, look_seconds=0.1)
        gibs = (f"{size / 2**30:.1f}" for size in sizes)
        rows.append([name, f"{seconds:.0f}", f"{median(sweeps):.1f}", *gibs])
    header = ["100M ratings", "Seconds", "A sweep", "Peak GiB", "In the driver's Python", "On disk"]
    publish("spark-netflix", header, rows)


def main() -> None:
    experiments = {run.__name__: run for run in (peer, size, workers, steady, netflix)}
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as Spark's documentation advises
    with TemporaryDirectory() as folder:
        train(ratings_file(Path(folder), 100_000))  # compiles the solver
        for name in chosen(experiments):
            experiments[name](Path(folder))


if __name__ == "__main__":
    main()
