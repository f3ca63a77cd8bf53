"""One step of fold-in for one side: apply a batch of events, and solve whom they touch."""

import numpy as np

from foldin.arrays import Bools, Floats, Int32s
from foldin.fold.layers import Layer, Layers, States
from foldin.fold.solving import Solving
from foldin.history import History
from foldin.ids import Kind
from foldin.snapshot import Snapshot


def fold(
    snapshot: Snapshot, kind: Kind, side: Layers, events: History, solve: bool
) -> tuple[Layers, Int32s]:
    """The side after the events, and the rows whose vector or count may have changed."""
    wins, in_snapshot, previous = side.judge(events)
    if not wins.any():
        return side, events.owners[:0]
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
        after.vectors[:] = np.nan

    moved = (events.count_each(rated | was_rated) > 0) & (before.changes + changes > 0)
    return side.topped_with(Layer(events, after)), events.owners[moved]


def _differ(left: Floats, right: Floats) -> Bools:
    different: Bools = (left != right) & ~(np.isnan(left) & np.isnan(right))
    return different
