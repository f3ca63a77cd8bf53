"""One step of fold-in for one side: apply a batch of events, and solve whom they touch."""

from typing import NamedTuple

import numpy as np

from foldin.arrays import Bools, Floats, Int32s, Int64s
from foldin.compiled import compiled, inner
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
    if not (winners := np.count_nonzero(wins)):
        return side, None
    if winners < len(wins):
        events, in_snapshot, previous = events.where(wins), in_snapshot[wins], previous[wins]

    before = side.states(events.owners)
    counts, changes, moved = _counted(
        events.starts, events.values, previous, in_snapshot, before.counts, before.changes
    )
    # Without changes an id keeps its snapshot vector; without ratings it is the average.
    resting = side.base_rows(np.where(counts, events.owners, len(side.base.ids)))
    after = States(
        side.base_vectors.take(resting, 0), counts, changes, np.empty(len(counts), object)
    )
    if solve:
        Solving(snapshot, kind, side, events, events._replace(values=previous), before, after).run()
    else:
        after.vectors[(counts > 0) & (changes > 0)] = np.nan

    return side.topped_with(Layer(events, after)), Step(events, previous, before, after, moved)


@compiled
def _counted(
    starts: Int64s,
    values: Floats,
    previous: Floats,
    stored: Floats,
    counts: Int32s,
    changes: Int32s,
) -> tuple[Int32s, Int32s, Bools]:
    """Each owner's ratings and changes after its events, and whether those can have moved it."""
    counts, changes, moved = counts.copy(), changes.copy(), np.empty(len(counts), np.bool_)
    for owner in range(len(counts)):
        count, changed, touched = counts[owner], changes[owner], False
        for at in range(starts[owner], starts[owner + 1]):
            rated, was_rated = not np.isnan(values[at]), not np.isnan(previous[at])
            count += rated - was_rated
            changed += _differ(values[at], stored[at]) - _differ(previous[at], stored[at])
            touched |= rated | was_rated
        moved[owner] = touched and changes[owner] + changed > 0
        counts[owner], changes[owner] = count, changed
    return counts, changes, moved


@inner
def _differ(left: float, right: float) -> bool:
    return left != right and (left == left or right == right)
