"""Ten sweeps at rank 50: foldin.train beside cmfrec with conjugate gradient, in turns."""

import argparse
import statistics
import time
from collections import defaultdict
from collections.abc import Callable

import cmfrec
import numpy as np
import scipy.sparse
from threadpoolctl import threadpool_limits

import foldin
from benchmarks.common import spread, trained_and_later
from foldin.compiled import thread_count
from foldin_evaluate.study import rmse

RANK, SWEEPS = 50, 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="share of 10M ratings")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    known, held = trained_and_later(100_000, arguments.scale)
    # Both start from the same integer arrays. cmfrec's matrix is built outside its time.
    users, items = known.users.codes, known.items.codes
    held_users, held_items = (np.array([int(i[1:]) for i in c]) for c in (held.users, held.items))
    shape = len(known.users.names), len(known.items.names)
    matrix = scipy.sparse.coo_matrix((known.values, (users, items)), shape)

    def ours() -> Callable[..., np.ndarray]:
        ratings = foldin.Ratings(users, items, known.values)
        return foldin.train(ratings, rank=RANK, sweeps=SWEEPS).predict

    def theirs(blas_threads: int) -> Callable[..., np.ndarray]:
        quickest = {"use_cg": True, "finalize_chol": False, "precompute_for_predictions": False}
        model = cmfrec.CMF(
            RANK, niter=SWEEPS, use_float=True, nthreads=thread_count(), verbose=False, **quickest
        )
        with threadpool_limits(blas_threads, user_api="blas"):
            return model.fit(matrix).predict

    contenders = {
        "foldin": ours,
        "cmfrec, 1 BLAS thread": lambda: theirs(1),
        "cmfrec, all BLAS threads": lambda: theirs(thread_count()),
    }
    foldin.train(known[:5000], sweeps=1)  # loads the compiled code
    seconds, errors = defaultdict(list), {}
    for _ in range(arguments.rounds):
        for name, fit in contenders.items():
            started = time.perf_counter()
            predict = fit()
            seconds[name].append(time.perf_counter() - started)
            errors[name] = rmse(np.clip(predict(held_users, held_items), 0.5, 5), held)

    print(f"{len(known):,} synthetic ratings, rank {RANK}, {thread_count()} threads")
    for name in contenders:
        print(f"{name:26} {spread(seconds[name], '.2f')} s   hold-out RMSE {errors[name]:.4f}")
    own, *peers = map(statistics.median, seconds.values())
    print(f"foldin is {min(peers) / own:.2f} times as fast as the faster cmfrec")


if __name__ == "__main__":
    main()
