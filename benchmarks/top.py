"""Exact top 10 at rank 50: `recommend` beside implicit's, on the same factors, in turns."""

from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
import scipy.sparse
from implicit.cpu.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

import foldin
from benchmarks.common import OPTIONS, chosen, in_turns, seconds
from benchmarks.results import publish
from foldin.compiled import thread_count
from foldin.fold.state import State
from foldin.model import Model
from foldin.queries import Scored
from foldin.recipe import Recipe
from foldin.snapshot import Snapshot
from foldin.synthetic import synthetic_ratings
from foldin.training import snapshot_of

TOP, RANK = 10, 50
SHAPES = {"10k": (30_000, 10_200, 3_000_000), "1M": (70_000, 1_680_000, 10_000_000)}
ASKED = {"10k": (2000, 29_000), "1M": (100, 500), "real": (2000, 29_000)}  # singly, and at once


def peer_of(snapshot: Snapshot) -> tuple[AlternatingLeastSquares, scipy.sparse.csr_matrix]:
    """With the boosts folded into the items' biases, so that it gives the same lists."""
    users, items = (snapshot.vectors[kind][:-1].copy() for kind in ("user", "item"))
    items[:, -1] += snapshot.facts.ranking().boosts(items, snapshot.sides["item"].counts[:-1])
    with threadpool_limits(1, user_api="blas"):  # or it warns
        peer, history = AlternatingLeastSquares(RANK + 2), snapshot.sides["user"].history
    peer.user_factors, peer.item_factors = users, items
    rated = history.values, history.others, history.starts
    return peer, scipy.sparse.csr_matrix(rated, (len(users), len(items)))


def compare(snapshot: Snapshot, some: int, many: int) -> list[float]:
    """Microseconds a user: foldin's and implicit's one at a time, then both for many at once."""
    model, (peer, rated) = Model(State.of(snapshot)), peer_of(snapshot)
    names, items = (snapshot.sides[kind].ids for kind in ("user", "item"))
    some, many = min(some, len(names)), min(many, len(names))
    own_rows, batch = [rated[row] for row in range(some)], rated[:many]  # outside the peer's time

    def ours() -> list[Scored]:
        return [model.recommend(name, TOP) for name in names[:some]]

    def theirs() -> list[tuple[np.ndarray, np.ndarray]]:
        return [peer.recommend(row, own, TOP) for row, own in enumerate(own_rows)]

    def timed(call: Callable[[], object], users: int, blas_threads: int = 1) -> float:
        with threadpool_limits(blas_threads, user_api="blas"):
            return 1e6 * seconds(call) / users

    for found, (rows, scores) in zip(ours(), theirs(), strict=True):
        np.testing.assert_allclose([score for _, score in found], scores, atol=1e-4)
        assert found[0][0] == items[rows[0]] or scores[0] - scores[1] < 1e-4
    contenders = {
        "one": partial(timed, ours, some),
        "peer": partial(timed, theirs, some),
        "peer, all BLAS threads": partial(timed, theirs, some, thread_count()),
        "many": partial(timed, lambda: list(model.recommend_each(names[:many], TOP)), many),
        "peer, many": partial(timed, partial(peer.recommend, np.arange(many), batch, TOP), many),
    }
    one, narrow, wide, *at_once = map(median, in_turns(contenders).values())
    return [one, min(narrow, wide), *at_once]


def main() -> None:
    rows = []
    for name in chosen(ASKED if OPTIONS.real else SHAPES):
        real = name == "real"
        ratings = foldin.read_ratings(OPTIONS.real) if real else synthetic_ratings(*SHAPES[name])
        snapshot = snapshot_of(ratings, Recipe(rank=RANK, sweeps=5))
        label = f"{len(snapshot.sides['item'].ids):,}, {'real' if real else 'synthetic'}"
        rows.append([label, *map("{:,.0f}".format, compare(snapshot, *ASKED[name]))])
    publish("top", ["Items", "One user at a time", "implicit", "Many at once", "implicit"], rows)


if __name__ == "__main__":
    main()
