"""Rating events, as producers send them."""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from foldin.errors import InputError
from foldin.ids import LONGEST_ID, as_id
from foldin.ratings import Ratings
from foldin.scale import off_scale
from foldin.times import NO_TIME, as_time, show_time

Reason = Literal[
    "empty",
    "too_large",
    "too_deep",
    "not_json",
    "bad_field",
    "bad_rating",
    "off_scale",
    "bad_time",
    "future",
]
Id = Annotated[str, Meta(min_length=1, max_length=LONGEST_ID)] | int
ANY_FLOAT32 = (-3.4e38, 3.4e38)
LARGEST_EVENT = 1 << 20
DEEPEST_EVENT = 100
_ALL_BUT_BRACKETS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[^][{}"]++', re.DOTALL)
MOST_AHEAD = 5 * 60_000
_DELETE = float("nan")


class RatingEvent(msgspec.Struct, omit_defaults=True, gc=False):
    user: Id
    item: Id
    rating: float | None = None
    timestamp: float | str | None = None
    op: Literal["delete"] | None = None


class BadEventError(Exception):
    def __init__(self, reason: Reason, detail: object) -> None:
        self.reason, self.detail = reason, str(detail)[:300]


_decode = msgspec.json.Decoder(RatingEvent).decode


def parse_event(
    value: bytes | None, record_time: int, scale: tuple[float, float]
) -> tuple[str, str, float, int]:
    """User, item, rating (NaN for a delete) and time in milliseconds or NO_TIME."""
    if not value:
        raise BadEventError("empty", "the record has no value")
    if len(value) > 2 * DEEPEST_EVENT:
        _check_limits(value)
    try:
        event = _decode(value)
        user = event.user if isinstance(event.user, str) else as_id(event.user)
        item = event.item if isinstance(event.item, str) else as_id(event.item)
    except (msgspec.ValidationError, InputError) as error:
        problem = InputError.from_validation(error)
        reason: Reason = "bad_rating" if str(problem).startswith("rating:") else "bad_field"
        raise BadEventError(reason, problem) from None
    except ValueError as error:
        raise BadEventError("not_json", error) from None

    rating = event.rating
    if event.op:
        rating = _DELETE
    elif rating is None:
        raise BadEventError("bad_rating", "the rating is missing or null")
    elif not scale[0] <= rating <= scale[1]:
        raise BadEventError("off_scale", off_scale(rating, scale))

    try:
        time = as_time(event.timestamp)
    except InputError as error:
        raise BadEventError("bad_time", error) from None
    if time > record_time + MOST_AHEAD:
        late = f"{show_time(time)} is over 5 minutes after the record's {show_time(record_time)}"
        raise BadEventError("future", late)
    return user, item, rating, time


def _check_limits(value: bytes) -> None:
    if len(value) > LARGEST_EVENT:
        raise BadEventError("too_large", f"{len(value):,} bytes; the limit is {LARGEST_EVENT:,}")
    if value.count(b"{") + value.count(b"[") > DEEPEST_EVENT:
        steps = (1 if bracket in b"{[" else -1 for bracket in _ALL_BUT_BRACKETS.sub(b"", value))
        if any(depth > DEEPEST_EVENT for depth in accumulate(steps)):
            raise BadEventError("too_deep", f"nested more than {DEEPEST_EVENT} levels deep")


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
