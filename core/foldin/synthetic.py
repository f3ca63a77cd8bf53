"""Seeded ratings with planted tastes, and users and items as skewed as real ones."""

import numpy as np

from foldin.arrays import Int32s
from foldin.ids import Ids
from foldin.ratings import Ratings

_TASTES = 8
_FIRST_TIME = 1_600_000_000


def synthetic_ratings(users: int, items: int, count: int, seed: int = 0) -> Ratings:
    """Half stars from 0.5 to 5 on distinct pairs, a second apart, in random order of pairs."""
    random = np.random.default_rng(seed)
    user, item = _distinct_pairs(random, users, items, count)
    values = 3.5 + random.normal(0, 0.7, count).astype(np.float32)
    values += random.normal(0, 0.4, users)[user] + random.normal(0, 0.45, items)[item]
    for strength in 0.4 * 0.85 ** np.arange(_TASTES):
        values += random.normal(0, strength, users)[user] * random.normal(0, 1, items)[item]
    return Ratings(
        Ids([f"u{n}" for n in range(users)], user),
        Ids([f"i{n}" for n in range(items)], item),
        np.clip(np.round(values * 2) / 2, 0.5, 5),
        np.arange(_FIRST_TIME, _FIRST_TIME + count),
    )


def _distinct_pairs(
    random: np.random.Generator, users: int, items: int, count: int
) -> tuple[Int32s, Int32s]:
    if count > users * items // 4:
        raise ValueError("at most a quarter of all pairs can be rated")
    activity, popularity = random.lognormal(0, 1.2, users), random.lognormal(0, 1.9, items)
    pairs = np.empty(0, np.int64)
    while len(pairs) < count:
        user = np.repeat(np.arange(users), random.multinomial(count, activity / activity.sum()))
        item = np.repeat(np.arange(items), random.multinomial(count, popularity / popularity.sum()))
        pairs = np.sort(np.concatenate([pairs, user * items + random.permutation(item)]))
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    user, item = np.divmod(random.permutation(pairs)[:count], items)
    return user.astype(np.int32), item.astype(np.int32)
