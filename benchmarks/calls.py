"""Each call and batch command at rank 32, on 100,000 and on 10M synthetic ratings."""

import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv

import foldin
from benchmarks.common import trained_and_later


def seconds(call: Callable[[], object], repeats: int) -> float:
    return statistics.median(timeit.repeat(call, number=1, repeat=repeats))


def measure(scale: float, folder: Path) -> dict[str, float]:
    known, later = trained_and_later(int(200_000 * scale**0.5), scale)
    file = folder / "ratings.csv"
    columns = [list(known.users), list(known.items), known.values, known.times // 1000]
    pyarrow.csv.write_csv(pa.table(columns, ["user", "item", "rating", "timestamp"]), file)

    def train(engine: str) -> None:
        command = ["train", file, "--sweeps", "10", "--engine", engine, "--store", folder / engine]
        subprocess.run(
            [sys.executable, "-m", "foldin_cli", *command], check=True, capture_output=True
        )

    found = {
        "foldin train, 10 sweeps": seconds(lambda: train("local"), 1),
        "the same with --engine spark": seconds(lambda: train("spark"), 1),
        "read_ratings": seconds(lambda: foldin.read_ratings(file), 3),
        "load": seconds(lambda: foldin.load(folder / "local"), 3),
    }
    model, one = foldin.load(folder / "local"), later[:1]
    rows = np.arange(200_000) % len(later)
    newcomers = foldin.Ratings(np.arange(200_000) // 10, later[rows].items, later.values[rows])
    users, items = list(known[:100_000].users), list(known[:100_000].items)
    return found | {
        "fold_in of one rating": seconds(lambda: model.fold_in(one), 501),
        "fold_in of 20,000 users, 10 ratings each": seconds(lambda: model.fold_in(newcomers), 5),
        "predict, one pair": seconds(lambda: model.predict(users[:1], items[:1]), 501),
        "predict, 100,000 pairs": seconds(lambda: model.predict(users, items), 5),
        "recommend": seconds(lambda: model.recommend(users[0]), 501),
    }


def main() -> None:
    foldin.train(trained_and_later(0, 0.001)[0], sweeps=1)  # compiles, if that is still to do
    columns = []
    for scale in (0.01, 1.0):
        with TemporaryDirectory() as folder:
            columns.append(measure(scale, Path(folder)))
    print(f"{'milliseconds':42}{'100,000':>12}{'10M':>12}")
    for name in columns[0]:
        print(f"{name:42}" + "".join(f"{1000 * column[name]:12,.2f}" for column in columns))


if __name__ == "__main__":
    main()
