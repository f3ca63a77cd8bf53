"""On a rating file: what the gate lets through, and what a half-finished swap costs."""

import argparse
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import foldin
from foldin.ratings import Ratings
from foldin.settings import Settings
from foldin.store import Store
from foldin.store.reviews import Review
from foldin_batch import jobs

GROWTHS = (0.95, 1), (0.8, 0.88), (0.5, 1), (0.05, 1)  # shares of the ratings, in time order


def review(before: Ratings, added: Ratings) -> Review:
    with TemporaryDirectory() as folder:
        for ratings in before, added:
            with suppress(jobs.NotPromotedError):
                jobs.train(Settings(folder), [ratings], lambda _: None)
        store = Store(folder)
        return next(
            (rejection.review for rejection in store.journal.rejections(1)), store.serving().review
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    random = np.random.default_rng(0)
    for file in parser.parse_args().files:
        ratings = foldin.read_ratings(file)
        ratings = ratings[np.lexsort((random.random(len(ratings)), ratings.times))]
        size, cases = len(ratings), {}
        for start, end in GROWTHS:
            parts = ratings[: int(start * size)], ratings[int(start * size) : int(end * size)]
            cases[f"{end / start - 1:.0%} more"] = parts
        for share in 1, 0.5, 0.2:
            some = ratings[random.random(size) < share]
            shuffled = Ratings(some.users, some.items, random.permutation(some.values))
            shuffled.times = some.times
            cases[f"{share:.0%} shuffled"] = ratings, shuffled
        for name, (before, added) in cases.items():
            found = review(before, added)
            scores = found.scores
            new, old = (
                f"{c.candidate / c.serving - 1:+.1%}" if c else "" for c in (scores.new, scores.old)
            )
            mixes = " ".join(
                f"{m - 1:+.1%}"
                for m in (scores.old_users_new_items, scores.new_users_old_items)
                if m
            )
            verdict = "rejected" if found.objection else "promoted"
            print(
                f"{file.parent.name:20} {name:14} {verdict}  new {new:6} old {old:6} mix {mixes}",
                flush=True,
            )


if __name__ == "__main__":
    main()
