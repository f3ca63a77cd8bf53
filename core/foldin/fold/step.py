"""One step of fold-in for one side: apply a batch of events, and solve whom they touch."""

from typing import NamedTuple

import numpy as np

from foldin.arrays import Bools, Floats, Int32s
from foldin.compiled import inner
from foldin.fold.layers import Layer, Layers, States
from foldin.fold.solving import Solving
from foldin.history import Fields, History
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
    near = side.concerning(events.owners)
    wins, in_snapshot, previous = near.judge(events)
    if not (winners := np.count_nonzero(wins)):
        return side, None
    if winners < len(wins):
        events, in_snapshot, previous = events.where(wins), in_snapshot[wins], previous[wins]

    before, count = near.states(events.owners), len(events.owners)
    vectors, moved = np.empty_like(before.vectors), np.empty(count, np.bool_)
    after = States(vectors, before.counts.copy(), before.changes.copy(), np.empty(count, object))
    _count(events[:], previous, in_snapshot, side.base_vectors, *after[:3], moved)
    if solve:
        Solving(snapshot, kind, near, events, previous, before, after).run()
    return side.topped_with(Layer(events, after)), Step(events, previous, before, after, moved)


@inner
def _count(
    events: Fields,
    previous: Floats,
    stored: Floats,
    base_vectors: Floats,
    vectors: Floats,
    counts: Int32s,
    changes: Int32s,
    moved: Bools,
) -> None:
    """Bring counts and changes up to date. A vector that needs solving is left as NaN."""
    (owners, starts, _, values, _, _), average = events, len(base_vectors) - 1
    for owner in range(len(counts)):
        count, changed, touched = counts[owner], changes[owner], False
        own = slice(starts[owner], starts[owner + 1])
        now, just_before, in_snapshot = values[own], previous[own], stored[own]
        for at in range(len(now)):
            rated, was_rated = not np.isnan(now[at]), not np.isnan(just_before[at])
            count += rated - was_rated
            changed += _differ(now[at], in_snapshot[at]) - _differ(just_before[at], in_snapshot[at])
            touched |= rated | was_rated
        moved[owner] = touched and changes[owner] + changed > 0
        counts[owner], changes[owner] = count, changed
        # Without changes an id keeps its snapshot vector; without ratings it is the average.
        row = min(owners[owner], average) if count else average
        for column in range(vectors.shape[1]):
            vectors[owner, column] = np.nan if count and changed else base_vectors[row, column]


@inner
def _differ(left: float, right: float) -> bool:
    return (left != right) & ((left == left) | (right == right))
