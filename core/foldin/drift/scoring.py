"""What one step of fold-in says about drift: its errors before learning, and who moved."""

import numpy as np

from foldin.arrays import Doubles, Floats, Int32s
from foldin.compiled import compiled
from foldin.drift.reference import nearest, tiers
from foldin.drift.sums import Items, Users, summed
from foldin.fold.solving import solved_again
from foldin.fold.state import State
from foldin.fold.step import Step
from foldin.ids import KINDS, OTHER, Kind
from foldin.snapshot import Snapshot, is_settled
from foldin.wire.stats import Moves, Scored

_FARTHEST = 5
_SAMPLE = 10_000  # the first ids, which are in hash order


class Scorer:
    def __init__(self, model: int, snapshot: Snapshot) -> None:
        self._model, self._snapshot = model, snapshot
        counts, facts = snapshot.sides["item"].counts, snapshot.facts
        settled = is_settled(counts, facts.recipe)
        self._items = Items(snapshot.vectors["item"], tiers(counts), counts > 0, settled)
        self._levels = np.array(facts.reference.levels, np.float32)
        self._moments = {kind: _moments(snapshot.vectors[OTHER[kind]]) for kind in KINDS}

    def scored(self, before: State, steps: dict[Kind, Step]) -> Scored:
        """`before` is the state that the steps started from."""
        sums = self._sums(before, steps["user"]) if "user" in steps else None
        moves = {kind: self._moves(before, kind, step) for kind, step in steps.items()}
        return Scored.of(self._model, sums, moves)

    def _sums(self, state: State, step: Step) -> Doubles:
        """The live user against the snapshot's item: all that the user's shard knows."""
        side, events = state.sides["user"], step.events
        live = solved_again(self._snapshot, "user", side, events.owners, step.before.vectors)
        rows = side.base_rows(events.owners)
        users = Users(live, side.base_vectors[rows], step.before.counts, side.base.counts[rows] > 0)
        levels, scale = nearest(self._levels, events.values), self._snapshot.facts.rating_range
        return summed(events, step.previous, levels, users, self._items, *map(float, scale))

    def _moves(self, state: State, kind: Kind, step: Step) -> Moves:
        """Of ids that had ratings in the snapshot and still have some."""
        side, owners = state.sides[kind], step.events.owners
        rows = side.base_rows(owners)
        at = np.flatnonzero(step.moved & (side.base.counts[rows] > 0) & (step.after.counts > 0))
        far = _distances(step.after.vectors[at], side.base_vectors, rows[at], self._moments[kind])
        top = np.argpartition(-far, _FARTHEST)[:_FARTHEST] if len(far) > _FARTHEST else slice(None)
        ids = state.directories[kind].ids(owners[at[top]])
        return Moves(len(far), float(far.sum()), dict(zip(ids, far[top].tolist(), strict=True)))


def _moments(vectors: Floats) -> Floats:
    sample = vectors[:_SAMPLE]
    return np.asarray(sample.T @ sample / len(sample), np.float32)


@compiled
def _distances(vectors: Floats, base: Floats, rows: Int32s, moments: Floats) -> Floats:
    """How much each one's predicted ratings have changed, as the RMS over the other side."""
    found, pulled = np.empty(len(rows), np.float32), np.empty(len(moments), np.float32)
    for at, row in enumerate(rows):
        pulled[:] = 0
        for one in range(len(pulled)):
            change = vectors[at, one] - base[row, one]
            for other in range(len(pulled)):
                pulled[other] += change * moments[one, other]
        square = np.float32(0)
        for one in range(len(pulled)):
            square += pulled[one] * (vectors[at, one] - base[row, one])
        found[at] = np.sqrt(abs(square))
    return found
