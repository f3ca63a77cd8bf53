"""One step of fold-in for one side: apply a batch of events, and solve whom they touch."""

from typing import NamedTuple

import numpy as np

from foldin.arrays import Bools, Floats
from foldin.fold.layers import Layer, Layers, States
from foldin.fold.solving import Solving
from foldin.history import History
from foldin.ids import Kind
from foldin.snapshot import Snapshot


class Step(NamedTuple):
    """The events that were the last word, and their owners."""

    events: History
    previous: Floats  # the ratings that they replaced
    before: States
    after: States
    moved: Bools  # whose vector or count may have changed


def fold(
    snapshot: Snapshot, kind: Kind, side: Layers, events: History, solve: bool
) -> tuple[Layers, Step | None]:
    """The side after the events, and what they did, if anything."""
    wins, in_snapshot, previous = side.judge(events)
    if not wins.any():
        return side, None
    events, in_snapshot, previous = events.where(wins), in_snapshot[wins], previous[wins]

    before = side.states(events.owners)
    rated, was_rated = ~np.isnan(events.values), ~np.isnan(previous)
    counts = before.counts + events.count_each(rated) - events.count_each(was_rated)
    changes = (
        before.changes
        + events.count_each(_differ(events.values, in_snapshot))
        - events.count_each(_differ(previous, in_snapshot))
    )
    # Without changes an id keeps its snapshot vector; without ratings it is the average.
    resting = side.base_rows(np.where(counts > 0, events.owners, len(side.base.ids)))
    after = States(side.base_vectors[resting], counts, changes, np.empty(len(counts), object))
    if solve:
        Solving(snapshot, kind, side, events, events._replace(values=previous), before, after).run()
    else:
        after.vectors[(counts > 0) & (changes > 0)] = np.nan

    moved = (events.count_each(rated | was_rated) > 0) & (before.changes + changes > 0)
    return side.topped_with(Layer(events, after)), Step(events, previous, before, after, moved)


def _differ(left: Floats, right: Floats) -> Bools:
    different: Bools = (left != right) & ~(np.isnan(left) & np.isnan(right))
    return different
