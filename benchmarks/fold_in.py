"""Model.fold_in at rank 50, beside cmfrec's factors_multiple and implicit's partial_fit_users."""

from collections.abc import Callable
from functools import partial
from statistics import median

import cmfrec
import implicit
import numpy as np
import scipy.sparse
from threadpoolctl import threadpool_limits

import foldin
from benchmarks.common import Split, as_matrix, in_turns, positions, seconds, splits
from benchmarks.results import Lead, publish
from foldin.compiled import thread_count
from foldin.ratings import Ratings
from foldin_evaluate.study import rmse

RANK, NEWCOMERS, FEW, SINGLES = 50, 20_000, 10, 500
Calls = list[Callable[[], object]]


class Peers:
    """They are handed ready rows of a sparse matrix, and solve users only."""

    def __init__(self, known: Ratings) -> None:
        matrix = as_matrix(known, known)
        self.cmfrec = cmfrec.CMF(RANK, 30.0, niter=3, finalize_chol=False).fit(matrix)
        self.implicit = implicit.als.AlternatingLeastSquares(RANK, iterations=1, use_gpu=False)
        self.implicit.fit(abs(matrix.tocsr()), show_progress=False)

    def calls(self, batches: list[tuple[np.ndarray, scipy.sparse.csr_matrix]]) -> dict[str, Calls]:
        def cmfrec_on(threads: int, rows: scipy.sparse.csr_matrix) -> object:
            self.cmfrec.nthreads = threads
            return self.cmfrec.factors_multiple(rows, return_bias=True)

        def implicit_on(threads: int, users: np.ndarray, rows: scipy.sparse.csr_matrix) -> None:
            self.implicit.num_threads = threads
            self.implicit.partial_fit_users(users, rows)

        found = {}
        for threads in {1, thread_count()}:
            found[f"cmfrec {threads}"] = [partial(cmfrec_on, threads, rows) for _, rows in batches]
            found[f"implicit {threads}"] = [partial(implicit_on, threads, *own) for own in batches]
        return found


def race(ours: Calls, theirs: dict[str, Calls]) -> tuple[float, float, float]:
    """Seconds for a call. Each peer gets the better of its thread counts."""
    every = {"foldin": ours} | theirs
    runs = in_turns(
        {name: lambda own=own: median(map(seconds, own)) for name, own in every.items()}
    )
    return tuple(
        min(median(found) for name, found in runs.items() if name.startswith(who))
        for who in ("foldin", "cmfrec", "implicit")
    )


def first_of_each_user(ratings: Ratings, count: int) -> Ratings:
    order = np.argsort(ratings.users.codes, kind="stable")
    users = ratings.users.codes[order]
    return ratings[np.sort(order[np.arange(len(users)) - users.searchsorted(users) < count])]


def one_after_another(model: foldin.Model, singles: list[Ratings]) -> Calls:
    """Each call folds into the model that the one before gave."""
    latest = model

    def fold_in(at: int) -> None:
        nonlocal latest
        latest = (latest if at else model).fold_in(singles[at])

    return [partial(fold_in, at) for at in range(len(singles))]


def races(split: Split) -> dict[str, tuple[float, float, float]]:
    _, every, later = split
    count = min(NEWCOMERS, len(every.users.names) // 2)
    known, new = every[every.users.codes >= count], every[every.users.codes < count]
    model, peers, found = foldin.train(known, RANK, sweeps=3), Peers(known), {}
    for ratings in first_of_each_user(new, FEW), new:
        batch = np.arange(count), as_matrix(ratings, every).tocsr()[:count]
        how = f"{len(ratings) / count:.0f} ratings each"
        ours = [partial(model.fold_in, ratings)] * 3
        found[f"{count:,} users, {how}"] = race(ours, peers.calls([batch]))

    held = later[(is_new := positions(later, every)[0] < count)]
    factors, biases = peers.calls([batch])["cmfrec 1"][0]()
    (users, items), theirs = positions(held, every), peers.cmfrec
    dots = np.einsum("ij,ij->i", factors[users], theirs.B_[items])
    errors = [
        rmse(model.fold_in(new).predict(held.users, held.items), held),
        rmse(dots + biases[users] + theirs.item_bias_[items] + theirs.glob_mean_, held),
    ]
    if not errors[0] <= errors[1] < held.values.std():
        raise RuntimeError(f"the hold-out RMSE of foldin and cmfrec: {errors}")

    # One more rating of a known user. The peers need the whole history, and get it ready.
    singles = later[~is_new][:SINGLES]
    whole = as_matrix(Ratings.joined([every, singles]), every).tocsr()
    batches = [(np.array([user]), whole[user]) for user in positions(singles, every)[0]]
    ours = [partial(model.fold_in, singles[at : at + 1]) for at in range(SINGLES)]
    found["one rating"] = race(ours, peers.calls(batches))
    ours = one_after_another(model, [singles[at : at + 1] for at in range(SINGLES)])
    return found | {"one rating after another": race(ours, peers.calls(batches))}


def main() -> None:
    rows, leads = [], []
    with threadpool_limits(1, user_api="blas"):
        for split in splits(100_000):
            for work, (ours, *theirs) in races(split).items():
                goal = 2 if work.startswith("one rating") else 6
                leads.append(Lead(f"fold_in, {split.name}: {work}", min(theirs) / ours, goal))
                times = [f"{1000 * own:,.{3 if own < 0.01 else 0}f}" for own in (ours, *theirs)]
                rows.append([f"{split.name}: {work}", *times, leads[-1], goal])
    publish(
        "fold_in", ["Milliseconds", "foldin", "cmfrec", "implicit", "Lead", "Goal"], rows, leads
    )


if __name__ == "__main__":
    main()
