"""The latest scored ratings of one model, and the figures that they give."""

from collections import deque

import msgspec
import numpy as np

from foldin.drift import sums as columns
from foldin.drift.reference import SEGMENTS, Errors, Segment
from foldin.drift.sums import GROUPS, LEVEL, TIER, UNSETTLED, WIDTH
from foldin.drift.verdict import Verdict, judge
from foldin.ids import KINDS, Kind
from foldin.snapshot import Facts
from foldin.wire.stats import Scored

RATINGS = 5000
_MOST_BATCHES = 50_000  # deletes and items' copies bring no ratings
_FARTHEST = 8


class Accuracy(msgspec.Struct, frozen=True):
    ratings: int
    live: Errors
    frozen: Errors


class Drift(msgspec.Struct, frozen=True):
    verdict: Verdict
    overall: Accuracy | None = None
    segments: dict[Segment, Accuracy] = {}
    shares: dict[str, float] = {}
    level_shares: list[float] = []
    tier_shares: list[float] = []
    movement: dict[Kind, float] = {}  # the mean distance from the snapshot, of those updated
    farthest: dict[Kind, dict[str, float]] = {}  # under this model, not only in the window


class Window:
    def __init__(self, farthest: dict[Kind, dict[str, float]] | None = None) -> None:
        self._sums = np.zeros((GROUPS, WIDTH))
        self._batches = deque[tuple[int, Scored]]()
        self._moved = {kind: np.zeros(2) for kind in KINDS}
        self._farthest = {kind: dict((farthest or {}).get(kind, {})) for kind in KINDS}

    @property
    def first_offset(self) -> int | None:
        return self._batches[0][0] if self._batches else None

    def add(self, offset: int, batch: Scored) -> None:
        self._batches.append((offset, batch))
        self._count(batch, 1)
        for kind, moves in batch.moves.items():
            both = self._farthest[kind] | moves.farthest
            self._farthest[kind] = dict(sorted(both.items(), key=lambda at: -at[1])[:_FARTHEST])

    def shorten(self, before: int) -> None:
        """To the fewest batches that have enough ratings, keeping all from this offset on."""
        while self._batches and self._batches[0][0] < before:
            oldest = self._batches[0][1]
            rest = columns.counts(self._sums).sum() - columns.counts(oldest.rows()[1]).sum()
            if rest < RATINGS and len(self._batches) <= _MOST_BATCHES:
                break
            self._count(self._batches.popleft()[1], -1)

    def drift(self, facts: Facts) -> Drift:
        verdict, total = judge(self._sums, facts), self._sums.sum(axis=0)
        counts, errors = (
            columns.counts(total),
            (columns.live_errors(total), columns.frozen_errors(total)),
        )
        if not (ratings := counts.sum()):
            return Drift(verdict, farthest=self._farthest.copy())

        def accuracy(at: slice) -> Accuracy:
            count = counts[at].sum()
            return Accuracy(
                round(count), *(Errors.from_sums(count, own[at].sum(0)) for own in errors)
            )

        shares = {
            "new_users": counts[2:].sum(),
            "new_items": counts[1::2].sum(),
            "unsettled": total[UNSETTLED],
        }
        return Drift(
            verdict,
            overall=accuracy(slice(None)),
            segments={
                name: accuracy(slice(at, at + 1)) for at, name in enumerate(SEGMENTS) if counts[at]
            },
            shares={name: float(count / ratings) for name, count in shares.items()},
            level_shares=(total[LEVEL:][: len(facts.reference.levels)] / ratings).tolist(),
            tier_shares=(total[TIER:] / max(1, total[TIER:].sum())).tolist(),
            movement={
                kind: float(far / count) for kind, (count, far) in self._moved.items() if count
            },
            farthest=self._farthest.copy(),
        )

    def _count(self, batch: Scored, sign: int) -> None:
        groups, rows = batch.rows()
        self._sums[groups] += sign * rows
        for kind, moves in batch.moves.items():
            self._moved[kind] += sign * moves.count, sign * moves.total
