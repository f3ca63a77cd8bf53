"""Exact top 10 at rank 50: `recommend` beside implicit's, on the same factors, in turns."""

import argparse
import statistics
import time
from collections import defaultdict

import numpy as np
import scipy.sparse
from implicit.cpu.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

import foldin
from benchmarks.common import spread
from foldin.compiled import thread_count
from foldin.fold.state import State
from foldin.model import Model
from foldin.recipe import Recipe
from foldin.snapshot import Snapshot
from foldin.synthetic import synthetic_ratings
from foldin.training import snapshot_of

TOP, RANK = 10, 50


def peer_of(snapshot: Snapshot) -> tuple[AlternatingLeastSquares, scipy.sparse.csr_matrix]:
    """With the boosts folded into the items' biases, so that it gives the same lists."""
    users, items = (snapshot.vectors[kind][:-1].copy() for kind in ("user", "item"))
    items[:, -1] += snapshot.facts.ranking().boosts(items, snapshot.sides["item"].counts[:-1])
    with threadpool_limits(1, user_api="blas"):  # or it warns
        peer, history = AlternatingLeastSquares(RANK + 2), snapshot.sides["user"].history
    peer.user_factors, peer.item_factors = users, items
    rated = history.values, history.others, history.starts
    return peer, scipy.sparse.csr_matrix(rated, (len(users), len(items)))


def compare(snapshot: Snapshot, some: int, many: int, rounds: int) -> None:
    model, (peer, rated) = Model(State.of(snapshot)), peer_of(snapshot)
    names, items = (snapshot.sides[kind].ids for kind in ("user", "item"))
    own_rows, batch = [rated[row] for row in range(some)], rated[:many]  # outside the peer's time

    def theirs(threads: int) -> list[object]:
        with threadpool_limits(threads, user_api="blas"):
            return [peer.recommend(row, own, TOP) for row, own in enumerate(own_rows)]

    contenders = {
        ("one", "foldin"): lambda: [model.recommend(name, TOP) for name in names[:some]],
        ("one", "implicit, 1 BLAS thread"): lambda: theirs(1),
        ("one", "implicit, all BLAS threads"): lambda: theirs(thread_count()),
        ("all", "foldin"): lambda: list(model.recommend_each(names[:many], TOP)),
        ("all", "implicit"): lambda: peer.recommend(np.arange(many), batch, TOP),
    }
    for ours, (rows, scores) in zip(contenders["one", "foldin"](), theirs(1), strict=True):
        np.testing.assert_allclose([score for _, score in ours], scores, atol=1e-4)
        assert ours[0][0] == items[rows[0]] or scores[0] - scores[1] < 1e-4
    micros = defaultdict(list)
    for _ in range(rounds):
        for key, run in contenders.items():
            started = time.perf_counter()
            with threadpool_limits(1, user_api="blas"):
                run()
            micros[key].append(
                1e6 * (time.perf_counter() - started) / (some if key[0] == "one" else many)
            )
    print(f"{len(items):,} items; microseconds a user")
    for (way, name), figures in micros.items():
        times = statistics.median(figures) / statistics.median(micros[way, "foldin"])
        print(f"  {way} at a time, {name:28} {spread(figures, ',.1f')}  {times:.1f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="default: synthetic ratings")
    parser.add_argument("--rounds", type=int, default=3)
    arguments, recipe = parser.parse_args(), Recipe(rank=RANK, sweeps=5)
    for file in arguments.files:
        snapshot = snapshot_of(foldin.read_ratings(file), recipe)
        users = len(snapshot.sides["user"].ids)
        compare(snapshot, min(users, 2000), users, arguments.rounds)
    if not arguments.files:
        compare(
            snapshot_of(synthetic_ratings(30_000, 10_200, 3_000_000), recipe),
            2000,
            29_000,
            arguments.rounds,
        )
        compare(
            snapshot_of(synthetic_ratings(70_000, 1_680_000, 10_000_000), recipe),
            100,
            500,
            arguments.rounds,
        )


if __name__ == "__main__":
    main()
