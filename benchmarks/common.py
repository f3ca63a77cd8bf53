"""The options, the data and the timing that the benchmarks share."""

import argparse
import statistics
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple, TypeVar

import numpy as np
import scipy.sparse

import foldin
from foldin.index import Index
from foldin.packed import packed
from foldin.ratings import Ratings
from foldin.synthetic import synthetic_ratings

Found = TypeVar("Found")
USERS, ITEMS, RATINGS = 69_878, 10_677, 10_000_000  # the shape of MovieLens 10M
SHAPES = {"10M": (USERS, ITEMS, RATINGS), "20M": (138_493, 26_744, 20_000_000)}

PARSER = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
PARSER.add_argument("--real", metavar="FILE", help="real ratings, such as MovieLens 1M")
PARSER.add_argument("--rounds", type=int, default=3)
PARSER.add_argument("--only", metavar="NAME", action="append", help="such as 10M, 20M or real")
PARSER.add_argument("--write", action="store_true", help="update docs/performance.md")
OPTIONS = PARSER.parse_known_args()[0]


class Split(NamedTuple):
    name: str
    known: Ratings
    later: Ratings


def trained_and_later(later: int, scale: float = 1.0) -> tuple[Ratings, Ratings]:
    """10M synthetic ratings, or a share of that size, and some more from the same source."""
    count = int(RATINGS * scale)
    ratings = synthetic_ratings(int(USERS * scale**0.5), int(ITEMS * scale**0.5), count + later)
    return ratings[:count], ratings[count:]


def chosen(names: Collection[str]) -> list[str]:
    return [name for name in names if name in (OPTIONS.only or names)]


def splits(later: int, names: tuple[str, ...] = ("10M", "20M", "real")) -> Iterator[Split]:
    """In random order. The real set gives at most half of itself as the later ratings."""
    for name in chosen(names):
        if name in SHAPES:
            users, items, count = SHAPES[name]
            ratings = synthetic_ratings(users, items, count + later)
        elif OPTIONS.real:
            ratings = foldin.read_ratings(OPTIONS.real)
            ratings = ratings[np.random.default_rng(0).permutation(len(ratings))]
            count = max(len(ratings) - later, len(ratings) // 2)
        else:
            continue
        yield Split(name, ratings[:count], ratings[count:])


def positions(ratings: Ratings, among: Ratings) -> tuple[np.ndarray, np.ndarray]:
    """The users and the items as numbers, which is how peers take them."""
    return tuple(
        Index.of(packed(every.names)).find(ids)
        for ids, every in ((ratings.users, among.users), (ratings.items, among.items))
    )


def as_matrix(ratings: Ratings, among: Ratings) -> scipy.sparse.coo_matrix:
    shape = len(among.users.names), len(among.items.names)
    return scipy.sparse.coo_matrix((ratings.values, positions(ratings, among)), shape)


def seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def in_turns(contenders: Mapping[str, Callable[[], Found]]) -> dict[str, list[Found]]:
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(OPTIONS.rounds)]
    return {name: [found[name] for found in rounds] for name in contenders}


def spread(figures: list[float], form: str) -> str:
    """The median, and the range in brackets."""
    low, middle, high = min(figures), statistics.median(figures), max(figures)
    return f"{middle:{form}} ({low:{form}} to {high:{form}})"
