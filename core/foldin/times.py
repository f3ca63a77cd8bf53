"""Timestamps, held as milliseconds since 1970 UTC."""

import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime
from typing import Any

import numpy as np

from foldin.arrays import Bools, Int64s
from foldin.errors import InputError

NO_TIME = -(2**63)  # older than every event
_SECONDS_BELOW = 1e11  # as seconds the year 5138, as milliseconds 1973
_LARGEST = 2.5e14  # the year 9892
DAY = 86_400_000


def now() -> int:
    return time.time_ns() // 1_000_000


def as_time(value: object) -> int:
    """Epoch seconds or milliseconds, or ISO 8601, which is UTC unless it names an offset."""
    if type(value) is float or type(value) is int:
        if -_SECONDS_BELOW < value < _SECONDS_BELOW:
            return round(value * 1000)
        if -_LARGEST < value < _LARGEST:
            return round(value)
    if value is None or value != value:  # NaN and NaT too
        return NO_TIME
    if isinstance(value, np.datetime64):
        return int(value.astype("datetime64[ms]").astype(np.int64))
    if isinstance(value, np.number):
        return as_time(value.item())
    if isinstance(value, str):
        for parse in (float, datetime.fromisoformat):
            with suppress(ValueError):
                return as_time(parse(value))
    if isinstance(value, date):
        moment = datetime.fromisoformat(value.isoformat())
        return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)
    raise InputError(f"{value!r:.40} is not a time in epoch seconds, milliseconds or ISO 8601")


def as_times(values: Iterable[Any]) -> Int64s:
    if hasattr(values, "__array__"):
        array = np.asarray(values)
        if array.dtype.kind == "M":
            return array.astype("datetime64[ms]").astype(np.int64)  # NaT is NO_TIME
        if array.dtype.kind in "iu" and len(array):
            least, most = array.min(), array.max()
            if least >= 0 and most < _SECONDS_BELOW:
                return array.astype(np.int64, copy=False) * 1000
            if least >= _SECONDS_BELOW and most < _LARGEST:
                return array.astype(np.int64)
        if array.dtype.kind in "iuf" and not (abs(exact := array.astype(float)) >= _LARGEST).any():
            exact = np.round(np.where(abs(exact) < _SECONDS_BELOW, exact * 1000, exact))
            return np.where(np.isnan(exact), NO_TIME, exact).astype(np.int64)
        values = array.tolist()
    return np.fromiter(map(as_time, values), np.int64)


def in_the_future(times: Int64s) -> Bools:
    """A time far ahead would be the last word on its pair for ever."""
    return times > now() + DAY  # a local time read as UTC is less far ahead


def future(milliseconds: int) -> str:
    return f"the time {show_time(milliseconds)} is in the future"


def refuse_future(times: Int64s) -> None:
    if len(times) and in_the_future(latest := times.max()):
        raise InputError(future(latest))


def show_time(milliseconds: int) -> str:
    return f"{np.datetime64(int(milliseconds), 'ms').astype('datetime64[s]')}Z"
