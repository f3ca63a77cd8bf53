"""Training at rank 50 to cmfrec's best hold-out RMSE, and the memory that it takes, in turns."""

import re
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import count
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import scipy.sparse
from threadpoolctl import threadpool_limits

import foldin
from benchmarks.common import Split, in_turns, positions, seconds, splits, spread
from benchmarks.results import Lead, publish
from foldin.cores import usable_cores

RANK, GOAL, NEAR_ENOUGH = 50, 4, 1.001
ITERATIONS, PASSES = 6, (1, 2, 3, 4, 5, 6, 8, 10, 15, 20)  # while λ is searched, and after
# λ alone and λ times the count. The search starts in the middle, and goes on while it gains.
GRIDS = {
    False: (10.0, 15.0, 22.0, 33.0, 50.0, 75.0),
    True: (0.013, 0.02, 0.03, 0.045, 0.067, 0.1, 0.15),
}
Arrays = tuple[np.ndarray, ...]  # users, items, values and perhaps times


def ours(arrays: Arrays, sweeps: int | None) -> Callable[[], foldin.Model]:
    ratings = foldin.Ratings(*arrays)
    return lambda: foldin.train(ratings, RANK, sweeps)


def theirs(arrays: Arrays, iterations: int, strength: float, scaled: bool) -> Callable[[], object]:
    """With its quickest settings: float32, one BLAS thread, no final Cholesky step."""
    import cmfrec

    matrix = scipy.sparse.coo_matrix((arrays[2], arrays[:2]))
    quickest = {"finalize_chol": False, "precompute_for_predictions": False}
    model = cmfrec.CMF(
        RANK, strength, scale_lam=scaled, niter=iterations, nthreads=usable_cores(), **quickest
    )

    def fit() -> object:
        with threadpool_limits(1, user_api="blas"):
            return model.fit(matrix)

    return fit


def lowest(error_at: Callable[[float], float], grid: tuple[float, ...]) -> float:
    at = len(grid) // 2
    step = -1 if error_at(grid[at - 1]) < error_at(grid[at]) else 1
    while 0 <= at + step < len(grid) and error_at(grid[at + step]) < error_at(grid[at]):
        at += step
    return grid[at]


def race(split: Split) -> tuple[list[object], Lead]:
    name, known, held = split[0], split[1], split[2][:100_000]
    arrays, pairs = (*positions(known, known), known.values), positions(held, known)

    @cache
    def error(contender: Callable[..., Callable], *settings: object) -> float:
        predicted = np.nan_to_num(contender(arrays, *settings)().predict(*pairs), nan=3.5)
        clipped = predicted.clip(known.values.min(), known.values.max())
        print(name, *settings, found := float(np.mean((clipped - held.values) ** 2) ** 0.5))
        return found

    tuned = [
        (lowest(lambda strength, s=scaled: error(theirs, ITERATIONS, strength, s), grid), scaled)
        for scaled, grid in GRIDS.items()
    ]
    best = min(tuned, key=lambda settings: error(theirs, ITERATIONS, *settings))
    iterations = lowest(lambda passes: error(theirs, passes, *best), PASSES)
    target = error(theirs, iterations, *best)
    while error(theirs, iterations - 1, *best) <= NEAR_ENOUGH * target:
        iterations -= 1
    sweeps = next(sweeps for sweeps in count(1) if error(ours, sweeps) <= target)
    fits = {"foldin": ours(arrays, sweeps), "cmfrec": theirs(arrays, iterations, *best)}
    runs = in_turns({who: lambda fit=fit: seconds(fit) for who, fit in fits.items()})
    lead = Lead(f"train, {name}", median(runs["cmfrec"]) / median(runs["foldin"]), GOAL)
    own = f"{spread(runs['foldin'], '.2f')}, {sweeps} sweeps, {error(ours, sweeps):.3f}"
    peer = f"{spread(runs['cmfrec'], '.2f')}, {iterations} iterations, {target:.3f}"
    return [name, own, peer, f"{best[0]:g}{' times the count' * best[1]}", lead], lead


def megabytes(contender: Callable[..., Callable], file: Path, *settings: object) -> tuple[int, int]:
    """In a process of its own, on Linux: what the call adds at its peak, and the peak."""

    def now(field: str) -> int:
        return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) >> 10

    contender([column[:99_999] for column in np.load(file).values()], *settings)()  # loads the code
    fit = contender([*np.load(file).values()], *settings)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = now("VmRSS")
    fit()
    return now("VmHWM") - before, now("VmHWM")


def weigh(known: foldin.Ratings) -> None:
    arrays, found = (*positions(known, known), known.values), {}
    contenders = {
        "cmfrec": (arrays, theirs, 2, 30.0, False),
        "foldin, 2 sweeps": (arrays, ours, 2),
        "foldin, until it stops gaining": (arrays, ours, None),
        "foldin, 2 sweeps, keeping each rating's time": ((*arrays, known.times), ours, 2),
    }
    for name, (given, contender, *settings) in contenders.items():
        with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as pool:
            np.savez(file := Path(folder, "ratings.npz"), *given)
            found[name] = pool.submit(megabytes, contender, file, *settings).result()
    theirs_added, theirs_in_all = found["cmfrec"]
    rows = [
        [
            name,
            f"{added:,}",
            f"{added / theirs_added:.2f}",
            f"{peak:,}",
            f"{peak / theirs_in_all:.2f}",
        ]
        for name, (added, peak) in found.items()
    ]
    added, peak = found["foldin, 2 sweeps"]
    leads = [
        Lead("memory, 20M: added by train", theirs_added / added, 1),
        Lead("memory, 20M: the whole process", theirs_in_all / peak, 1),
    ]
    ratio = "Ratio (goal: at most 1)"
    publish(
        "memory", ["Peak MiB", "Added by the call", ratio, "The whole process", ratio], rows, leads
    )


def main() -> None:
    results = []
    for split in splits(100_000):
        results.append(race(split))
        if split.name == "20M":
            weigh(split.known)
    header = ["Seconds, passes, RMSE", "foldin", "cmfrec", "Its λ", f"Lead (goal {GOAL})"]
    publish("train", header, *zip(*results, strict=True))


if __name__ == "__main__":
    main()
