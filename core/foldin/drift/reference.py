"""What a snapshot records of its ratings and its errors, for new ratings to be held against."""

from typing import Literal, get_args

import msgspec
import numpy as np

from foldin.arrays import Bools, Doubles, Floats, Int32s, Int64s

# New to the snapshot: nobody, the item, the user, or both.
Segment = Literal["known", "new_item", "new_user", "both_new"]
SEGMENTS: tuple[Segment, ...] = get_args(Segment)
MOST_LEVELS, TIERS = 11, 5


class Errors(msgspec.Struct, frozen=True):
    rmse: float
    mae: float
    bias: float  # the mean of rating less prediction

    @classmethod
    def of(cls, errors: Floats) -> "Errors":
        wide = errors.astype(np.float64)
        return cls.from_sums(len(wide), np.array([wide.sum(), np.abs(wide).sum(), wide @ wide]))

    @classmethod
    def from_sums(cls, count: float, sums: Doubles) -> "Errors":
        """Of the errors, of their sizes, and of their squares."""
        bias, mae, square = (sums / count).tolist()
        return cls(max(square, 0) ** 0.5, mae, bias)


class Reference(msgspec.Struct, frozen=True):
    levels: list[float] = []  # each rating counts for the nearest
    level_shares: list[float] = []
    tier_shares: list[float] = []
    unsettled_share: float = 0.0
    errors: dict[Segment, Errors] = {}  # on held-out ratings, with the average for a new id

    @classmethod
    def of(
        cls, sample: Floats, item_counts: Int32s, settled: Bools, errors: dict[Segment, Errors]
    ) -> "Reference":
        if len(levels := np.unique(sample)) > MOST_LEVELS:
            levels = np.linspace(levels[0], levels[-1], MOST_LEVELS, dtype=np.float32)
        at_level = np.bincount(nearest(levels, sample), minlength=len(levels)) / len(sample)
        shares = item_counts / item_counts.sum()
        in_tier = np.bincount(tiers(item_counts), shares, TIERS)
        written = [float(str(level)) for level in levels]
        unsettled = float(shares[~settled].sum())
        return cls(written, at_level.tolist(), in_tier.tolist(), unsettled, errors)


def nearest(levels: Floats, values: Floats) -> Int64s:
    return ((levels[1:] + levels[:-1]) / 2).searchsorted(values)


def tiers(item_counts: Int32s) -> Int64s:
    """From 0 for the most rated items. Each tier has about the same number of ratings."""
    order = np.argsort(-item_counts, kind="stable")
    before = item_counts[order].cumsum() - item_counts[order]
    found = np.empty(len(order), np.int64)
    found[order] = np.minimum(before * TIERS // max(1, int(item_counts.sum())), TIERS - 1)
    return found
