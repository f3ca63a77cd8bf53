"""The verdict on synthetic streams with and without drift, and on rating files in time order."""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import foldin
from benchmarks.awkward import biases_alone
from foldin.drift.scoring import Scorer
from foldin.drift.verdict import LEVELS, Verdict
from foldin.drift.window import Window
from foldin.events import FOLD_IN_START
from foldin.fold.state import State
from foldin.ids import Ids
from foldin.ratings import Ratings
from foldin.recipe import Recipe
from foldin.snapshot import Snapshot
from foldin.synthetic import synthetic_ratings
from foldin.training import snapshot_of

BATCH, REPORT_EVERY = 50, 250
Change = Callable[[Ratings, np.random.Generator], Ratings]


def verdicts(snapshot: Snapshot, stream: Ratings) -> Iterator[Verdict]:
    """By the stream's own code, without Kafka."""
    state, scorer, window = State.of(snapshot), Scorer(1, snapshot), Window()
    for start in range(0, len(stream), BATCH):
        before = state
        state, step = state.apply(
            "user", stream[start : start + BATCH].stamped(FOLD_IN_START + start)
        )
        if step:
            window.add(start, scorer.scored(before, {"user": step}))
        if (start + BATCH) % REPORT_EVERY == 0:
            window.shorten(start)
            yield window.drift(snapshot.facts).verdict


def world(seed: int, bursts: bool, events: int, trained: int = 400_000) -> tuple[Snapshot, Ratings]:
    """With bursts, each user's later ratings come at once, and a third are by new users."""
    users, random = trained // 100, np.random.default_rng(seed)
    ratings = synthetic_ratings(users, users * 3 // 4, trained + events, seed)
    if bursts:
        new = (random.random(users) < events / 3 / len(ratings))[ratings.users.codes]
        ratings = ratings[np.argsort(new, kind="stable")]
    known, stream = ratings[:trained], ratings[trained:]
    if bursts:
        stream = stream[np.argsort(random.permutation(users)[stream.users.codes], kind="stable")]
        stream.times = ratings.times.max() + 1000 * np.arange(len(stream))
    return snapshot_of(known, Recipe(rank=16)), stream


def shifted(ratings: Ratings, random: np.random.Generator) -> Ratings:
    """Half a point up or down, as far as the scale goes."""
    values = np.clip(ratings.values + random.choice([-0.5, 0.5]), 0.5, 5)
    return Ratings(ratings.users, ratings.items, values, ratings.times)


def other_tastes(ratings: Ratings, random: np.random.Generator) -> Ratings:
    """Users' and items' biases stay, and the rest is shuffled. The histogram stays exactly."""
    biases = biases_alone(ratings, ratings)
    places = (biases + random.permutation(ratings.values - biases)).argsort().argsort()
    values = np.sort(ratings.values)[places]
    return Ratings(ratings.users, ratings.items, values, ratings.times)


def flooded(ratings: Ratings, random: np.random.Generator) -> Ratings:
    """Half of the ratings go to new items."""
    names, new = ratings.items.names, random.random(len(ratings)) < 0.5
    items = Ids(
        [*names, *(f"new {name}" for name in names)],
        ratings.items.codes + new * np.int32(len(names)),
    )
    return Ratings(ratings.users, items, ratings.values, ratings.times)


CHANGES: dict[str, Change] = {"shift": shifted, "tastes": other_tastes, "flood": flooded}


def caught_after(snapshot: Snapshot, stream: Ratings, change: Change, seed: int) -> int | None:
    """Events from the change to the first verdict of drift. 10,000 ordinary ones come first."""
    changed = change(stream[10_000:], np.random.default_rng(seed))[:5000]
    found = list(verdicts(snapshot, Ratings.joined([stream[:10_000], changed])))
    later = enumerate(found[10_000 // REPORT_EVERY :], 1)
    return next((at * REPORT_EVERY for at, verdict in later if verdict.level == "drift"), None)


def synthetic(seeds: int) -> None:
    for bursts in False, True:
        alarms, delays = Counter[str](), {name: [] for name in CHANGES}
        for seed in range(100, 100 + seeds):
            snapshot, stream = world(seed, bursts, 200_000)
            alarms.update({verdict.level for verdict in verdicts(snapshot, stream)})
            for name, change in CHANGES.items():
                delays[name] += filter(None, [caught_after(snapshot, stream, change, seed)])
        print(f"{'In bursts' if bursts else 'In random order'}, {seeds} seeds")
        print(f"  stationary: {alarms['drift']} ever drift, {alarms['warning']} ever warn")
        for name, found in delays.items():
            after = f"median {np.median(found):,.0f} events, most {max(found):,}"
            print(f"  {name}: {len(found)} caught, {after}", flush=True)


def real(file: Path) -> None:
    """From half way on, retrained after every 10% of growth, as by default."""
    ratings = foldin.read_ratings(file)
    ratings, found = ratings[np.argsort(ratings.times, kind="stable")], list[Verdict]()
    known = len(ratings) // 2
    while known < len(ratings):
        found += verdicts(
            snapshot_of(ratings[:known], Recipe()), ratings[known : known + known // 10]
        )
        known += known // 10
    shares = (f"{np.mean([at.level == level for at in found]):.0%} {level}" for level in LEVELS)
    red = Counter(name for at in found for name, own in at.signals.items() if own.level == "drift")
    amber = Counter(
        name for at in found for name, own in at.signals.items() if own.level == "warning"
    )
    print(
        f"{file.parent.name}: {', '.join(shares)}; drift by {dict(red)}, warnings by {dict(amber)}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="default: the synthetic streams")
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    for file in arguments.files:
        real(file)
    if not arguments.files:
        synthetic(arguments.seeds)


if __name__ == "__main__":
    main()
