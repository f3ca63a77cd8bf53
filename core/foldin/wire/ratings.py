"""Rating events, as producers send them."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from foldin.ratings import Ratings
from foldin.times import NO_TIME

Reason = Literal[
    "empty",
    "too_large",
    "too_deep",
    "not_json",
    "unknown_schema",
    "not_its_schema",
    "bad_field",
    "bad_rating",
    "off_scale",
    "bad_time",
    "future",
]
MOST_AHEAD = 5 * 60_000


class RatingEvent(msgspec.Struct, omit_defaults=True, gc=False):
    user: str
    item: str
    rating: float | None = None
    timestamp: float | None = None
    op: Literal["delete"] | None = None


class BadEventError(Exception):
    def __init__(self, reason: Reason, detail: object) -> None:
        self.reason, self.detail = reason, str(detail)[:300]


def encode_events(ratings: Ratings) -> Iterator[tuple[str, bytes]]:
    """A key and a value for each row. Keyed by user, a pair's events stay in order."""
    encode = msgspec.json.Encoder().encode
    # By way of text, so that a float32 0.1 is sent as 0.1.
    values = ratings.values.astype(str).astype(float).tolist()
    for user, item, value, time in zip(
        ratings.users, ratings.items, values, ratings.times.tolist(), strict=True
    ):
        seconds = None if time == NO_TIME else time / 1000 if time % 1000 else time // 1000
        if value == value:
            yield user, encode(RatingEvent(user, item, value, seconds))
        else:
            yield user, encode(RatingEvent(user, item, None, seconds, "delete"))
