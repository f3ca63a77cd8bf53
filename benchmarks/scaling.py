"""What ten times the users, the items or a history cost, at rank 32."""

import time
from functools import partial
from statistics import mean

import numpy as np

import foldin
from benchmarks.calls import typical
from benchmarks.common import seconds
from benchmarks.results import publish
from foldin.ratings import Ratings
from foldin.synthetic import synthetic_ratings

SHAPES = {
    "20,000 users, 5,000 items, 1M ratings": (20_000, 5_000, 1_000_000),
    "Ten times the users and ratings": (200_000, 5_000, 10_000_000),
    "Ten times the items": (20_000, 50_000, 1_000_000),
    "Ten times the ratings": (20_000, 5_000, 10_000_000),
}
HISTORIES, STEPS, LATER = (1_000, 10_000, 100_000), 1000, 1_700_000_000


def of_shape(users: int, items: int, count: int) -> list[str]:
    ratings = synthetic_ratings(users, items, count)
    training = typical(train := partial(foldin.train, ratings, sweeps=3), 3)
    model, names = train(), [f"u{n}" for n in range(500)]
    item = ratings.items.names[np.bincount(ratings.items.codes).argmax()]  # settled in each shape
    ones = [Ratings([user], [item], [4], [LATER]) for user in names]
    calls = (
        [partial(model.fold_in, one) for one in ones],
        [partial(model.predict, [user], ["i1"]) for user in names],
        [partial(model.recommend, user) for user in names],
    )
    micros = (1e6 * np.median([*map(seconds, own)]) for own in calls)
    return [f"{training:.2f}", *(f"{own:.0f}" for own in micros)]


def one_more(model: foldin.Model, kind: str, history: int) -> str:
    """The mean, so that the merging of layers counts."""
    others, count = [f"{n}" for n in range(history + STEPS)], history + STEPS
    pairs = (["new"] * count, others)[:: 1 if kind == "user" else -1]
    ratings, taken = Ratings(*pairs, np.full(count, 4), LATER + np.arange(count)), []
    model = model.fold_in(ratings[:history])
    for one in (ratings[at : at + 1] for at in range(history, count)):
        started = time.perf_counter()
        model = model.fold_in(one)
        taken.append(time.perf_counter() - started)
    return f"{1e6 * mean(taken):.0f}"


def main() -> None:
    header = [
        "",
        "`train`, 3 sweeps, s",
        "`fold_in` of one, µs",
        "`predict`, µs",
        "`recommend`, µs",
    ]
    publish("shapes", header, [[name, *of_shape(*shape)] for name, shape in SHAPES.items()])
    model = foldin.train(synthetic_ratings(2000, 1000, 100_000), sweeps=3)
    rows = [
        [f"Of one {kind}", *(one_more(model, kind, n) for n in HISTORIES)]
        for kind in ("user", "item")
    ]
    publish("histories", ["µs for one more rating, after", *(f"{n:,}" for n in HISTORIES)], rows)


if __name__ == "__main__":
    main()
