"""What one more event costs a user or new item with a short or a long history."""

import statistics
import time

import numpy as np

import foldin
from benchmarks.common import trained_and_later

EVENTS = 2000


def main() -> None:
    known, _ = trained_and_later(0, scale=0.1)
    base = foldin.train(known, sweeps=3)
    for kind in ("user", "item"):

        def ratings(others: range, kind: str = kind) -> foldin.Ratings:
            ids = ["heavy"] * len(others), [f"{'i' if kind == 'user' else 'u'}{n}" for n in others]
            return foldin.Ratings(*(ids if kind == "user" else ids[::-1]), np.full(len(others), 4))

        models = {length: base.fold_in(ratings(range(length))) for length in (1000, 100_000)}
        seconds: dict[int, list[float]] = {length: [] for length in models}
        for step in range(EVENTS):
            event = ratings(range(10**6 + step, 10**6 + step + 1))
            for length, model in models.items():
                started = time.perf_counter()
                models[length] = model.fold_in(event)
                seconds[length].append(time.perf_counter() - started)
        for length, times in seconds.items():
            print(
                f"{kind} with {length:7,} ratings: {1e6 * statistics.mean(times):.0f} µs an event"
            )


if __name__ == "__main__":
    main()
