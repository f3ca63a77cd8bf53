"""Sums over scored ratings. They add up over batches and workers.

Users are dealt into groups, a row for each. One user's ratings go together, so the differences
between groups, not between ratings, tell how much of a figure is chance.
"""

from typing import NamedTuple

import numpy as np

from foldin.arrays import Bools, Doubles, Floats, Int32s, Int64s
from foldin.compiled import compiled
from foldin.drift.reference import MOST_LEVELS, SEGMENTS, TIERS
from foldin.history import History
from foldin.shelf import dot

GROUPS = 32
_WARM_FROM = 10  # ratings of a user

# The columns. Each segment has a count, then three sums of live errors and three of frozen ones.
PER_SEGMENT = 7
WARM = PER_SEGMENT * len(SEGMENTS)  # count and squared live errors: warm users on known items
UNSETTLED = WARM + 2
LEVEL = UNSETTLED + 1
TIER = LEVEL + MOST_LEVELS
WIDTH = TIER + TIERS


class Users(NamedTuple):
    """The owners of a batch, before it."""

    live: Floats
    frozen: Floats
    counts: Int32s
    known: Bools


class Items(NamedTuple):
    """All of the snapshot's, and last the average."""

    vectors: Floats
    tiers: Int64s
    known: Bools
    settled: Bools


@compiled
def summed(
    events: History,
    previous: Floats,
    levels: Int64s,
    users: Users,
    items: Items,
    low: float,
    high: float,
) -> Doubles:
    """Deletes are passed over, and so are ratings that only repeat the `previous` one."""
    sums = np.zeros((GROUPS, WIDTH))
    for user, row in enumerate(events.owners):
        own = sums[row % GROUPS]
        for at in range(events.starts[user], events.starts[user + 1]):
            rating, item = events.values[at], min(events.others[at], len(items.known) - 1)
            if np.isnan(rating) or rating == previous[at]:
                continue
            live = dot(users.live[user], items.vectors[item])
            frozen = dot(users.frozen[user], items.vectors[item])
            errors = rating - min(max(live, low), high), rating - min(max(frozen, low), high)
            first = PER_SEGMENT * (2 * (not users.known[user]) + (not items.known[item]))
            own[first] += 1
            for which, error in enumerate(errors):
                own[first + 3 * which + 1] += error
                own[first + 3 * which + 2] += abs(error)
                own[first + 3 * which + 3] += error * error
            own[LEVEL + levels[at]] += 1
            own[UNSETTLED] += not items.settled[item]
            if items.known[item]:
                own[TIER + items.tiers[item]] += 1
                if users.counts[user] >= _WARM_FROM:
                    own[WARM] += 1
                    own[WARM + 1] += errors[0] * errors[0]
    return sums


def counts(sums: Doubles) -> Doubles:
    """Of each segment, in the last axis."""
    return sums[..., :WARM:PER_SEGMENT]


def live_errors(sums: Doubles) -> Doubles:
    return _by_segment(sums)[..., 1:4]


def frozen_errors(sums: Doubles) -> Doubles:
    return _by_segment(sums)[..., 4:]


def _by_segment(sums: Doubles) -> Doubles:
    return sums[..., :WARM].reshape(*sums.shape[:-1], len(SEGMENTS), PER_SEGMENT)
