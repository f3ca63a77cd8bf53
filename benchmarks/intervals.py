"""How many ratings of a random tenth, held out of training, lie within their 90% intervals."""

import sys
from pathlib import Path

import numpy as np

import foldin
from foldin.fold.state import State
from foldin.fold.table import FoldedTable
from foldin.insight import Insight
from foldin.ratings import Ratings
from foldin.recipe import Recipe
from foldin.training import snapshot_of


def coverage(ratings: Ratings) -> float:
    held = np.random.default_rng(0).random(len(ratings)) < 0.1
    table, test = FoldedTable(State.of(snapshot_of(ratings[~held], Recipe()))), ratings[held]
    users, items = table.rows("user", test.users), table.rows("item", test.items)
    order, inside = np.argsort(users), 0
    for own in np.split(order, np.flatnonzero(np.diff(users[order])) + 1):
        _, lows, highs = Insight(table, users[own[:1]]).predict(items[own])
        inside += np.count_nonzero((lows <= test.values[own]) & (test.values[own] <= highs))
    return inside / len(test)


if __name__ == "__main__":
    for file in map(Path, sys.argv[1:]):
        print(f"{file.parent.name:20} {coverage(foldin.read_ratings(file)):.1%}", flush=True)
