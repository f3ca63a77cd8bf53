"""Checking a column of cells at once or, if some are unusual, one by one."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple
from uuid import UUID

import msgspec
import numpy as np
from msgspec import UNSET

from foldin.errors import InputError
from foldin.ids import LONGEST_ID, as_id, as_ids
from foldin.index import byte_lengths
from foldin.packed import PackedNames, packed
from foldin.times import NO_TIME, as_time, as_times
from foldin.wire.ratings import BadEventError, Reason
from foldin_stream.events.documents import Faults, each


class Checked(NamedTuple):
    values: Any
    faults: Faults


def is_blank(cell: object) -> bool:
    return cell is UNSET or cell is None or cell == ""


def one_by_one(
    check: Callable[[Any], Any], cells: list[Any], field: str, reason: Reason, stand_in: object
) -> Checked:
    faults: Faults = {}

    def refuse(at: int, error: Exception) -> object:
        cell = cells[at]
        problem = "is missing" if cell is UNSET else "is null" if cell is None else None
        detail = f"{field} {problem}" if problem else f"{field}: {error}"
        faults[at] = cell if isinstance(cell, BadEventError) else BadEventError(reason, detail)
        return stand_in

    return Checked(each(check, cells, refuse, InputError), faults)


def ids(cells: list[Any], field: str) -> Checked:
    with suppress(TypeError, InputError):  # unless all are text
        sizes = byte_lengths(data := packed(cells))
        if sizes.all() and sizes.max(initial=0) <= LONGEST_ID:
            return Checked(PackedNames(data), {})
    with suppress(InputError):
        return Checked(as_ids(cells), {})
    return one_by_one(_id, cells, field, "bad_field", "?")


def ratings(cells: list[Any], field: str) -> Checked:
    if set(map(type, cells)) <= {float, int}:
        with suppress(OverflowError):
            return Checked(np.array(cells, np.float64), {})
    numbers, faults = one_by_one(_rating, cells, field, "bad_rating", np.nan)
    return Checked(np.array(numbers, np.float64), faults)


def times(cells: list[Any], field: str) -> Checked:
    if (types := set(map(type, cells))) == {type(UNSET)}:
        return Checked(np.full(len(cells), NO_TIME), {})
    if types == {int}:
        with suppress(InputError, OverflowError):
            return Checked(as_times(np.array(cells, np.int64)), {})
    numbers, faults = one_by_one(_time, cells, field, "bad_time", NO_TIME)
    return Checked(np.array(numbers, np.int64), faults)


def _id(cell: Any) -> str:
    return as_id(str(cell) if isinstance(cell, UUID) else cell)


def _rating(cell: Any) -> float:
    with suppress(msgspec.ValidationError, OverflowError):
        if isinstance(cell, str):
            return msgspec.convert(cell.strip(), float, strict=False)
        if type(cell) in (float, int):
            return float(cell)
    raise InputError(f"{cell!r:.40} is not a number")


def _time(cell: Any) -> int:
    return NO_TIME if is_blank(cell) else as_time(cell)
