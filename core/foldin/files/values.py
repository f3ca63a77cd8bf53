"""Reading one Arrow column as ids, ratings, times or deletes, whatever its type."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldin.arrays import Bools, Floats, Int32s, Int64s
from foldin.errors import InputError
from foldin.files.spellings import number_reader, time_reader
from foldin.ids import Ids, as_column_id, as_ids
from foldin.times import as_times

Column = Any
Parsed = TypeVar("Parsed")
_WHOLE_FLOAT = re.compile(r"-?\d+\.0+|\d\.\d{15,}e\+\d+")
_ROUNDED_BY_A_SPREADSHEET = re.compile(r"\d([.,]\d+)?[eE]\+\d+")
_QUICK_TIMES: list[Callable[[Column], Column]] = [
    lambda cells: cells.cast("int64"),
    lambda cells: cells.cast("double"),
    lambda cells: cells.cast("str").cast(pa.timestamp("us")),
    lambda cells: pc.replace_substring(cells.cast("str"), " UTC", "Z").cast(
        pa.timestamp("us", "UTC")
    ),
]


class BadRowError(Exception):
    def __init__(self, row: int | np.integer, cause: object) -> None:
        self.row, self.cause = int(row), str(cause)


def refuse_rows(bad: Bools, cause: Callable[[int], str]) -> None:
    if bad.any():
        raise BadRowError(row := int(bad.argmax()), cause(row))


def each(
    values: Iterable[Any], parse: Callable[[Any], Parsed], codes: Int32s | None = None
) -> list[Parsed]:
    """`values` are a column's, or the distinct ones that its `codes` point at."""
    parsed: list[Parsed] = []
    try:
        parsed.extend(map(parse, values))
    except InputError as error:
        row = len(parsed) if codes is None else (codes == len(parsed)).argmax()
        raise BadRowError(row, error) from None
    return parsed


def ids(column: Column, role: str) -> Ids:
    """Bytes are cells of a text file, where nothing tells a number from text."""
    if column.null_count:
        refuse_rows(np.asarray(column.is_null()), lambda _: f"the {role} is missing")
    distinct, codes = _distinct(column)
    if pa.types.is_floating(column.type):
        names = list(distinct.to_numpy())  # NumPy's floats know their precision
    elif pa.types.is_decimal(column.type):
        names = [float(name) if name % 1 else int(name) for name in distinct.to_pylist()]
    elif pa.types.is_binary(column.type):
        names = _texts(distinct, codes, role)
        if all(map(_WHOLE_FLOAT.fullmatch, names)):
            names = list(map(float, names))
        elif "+" in "".join(names):
            each(names, _refuse_exponent, codes)
    else:
        names = distinct.to_pylist()

    def named(name: object) -> str:
        if name == "" or name != name:
            raise InputError(f"the {role} is missing")
        return as_column_id(name)

    with suppress(InputError):
        return Ids(as_ids(names), codes)
    return Ids(each(names, named, codes), codes)


def numbers(column: Column) -> Floats:
    """NaN where there is none."""
    with suppress(pa.ArrowInvalid):
        return np.require(column.cast(pa.float32(), safe=False).to_numpy(), np.float32, "W")
    distinct, codes = _distinct(column)
    texts = _texts(distinct, codes, "rating")
    with np.errstate(over="ignore"):
        return np.array(each(texts, number_reader(texts), codes), np.float32)[codes]


def times(column: Column) -> Int64s:
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return as_times(column.to_numpy())
    for cast in _QUICK_TIMES:
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError, InputError):
            cast(column[:1])  # failing on every row is slow
            return _without_day_numbers(as_times(cast(column).to_numpy()))
    distinct, codes = _distinct(column)
    texts = _texts(distinct, codes, "time")
    return _without_day_numbers(np.array(each(texts, time_reader(texts), codes), np.int64)[codes])


def deletes(column: Column) -> Bools:
    def is_delete(op: str) -> bool:
        if op not in ("", "delete"):
            raise InputError(f"the op {op!r:.40} is not 'delete'; --columns op= ignores ops")
        return bool(op)

    distinct, codes = _distinct(column)
    return np.array(each(_texts(distinct, codes, "op"), is_delete, codes), np.bool_)[codes]


def _distinct(column: Column) -> tuple[Column, Int32s]:
    chunks = pc.dictionary_encode(column, null_encoding="encode").chunks
    return chunks[-1].dictionary, np.concatenate([chunk.indices.to_numpy() for chunk in chunks])


def _texts(distinct: Column, codes: Int32s, role: str) -> list[str]:
    def decoded(cell: bytes | None) -> str:
        try:
            return (cell or b"").decode().strip()
        except UnicodeDecodeError as error:
            shown = error.object.decode(errors="replace")
            raise InputError(f"the {role} {shown!r:.40} is not UTF-8; save it as that") from None

    cells = distinct if pa.types.is_binary(distinct.type) else distinct.cast(pa.large_string())
    return each(cells.cast(pa.large_binary()).to_pylist(), decoded, codes)


def _refuse_exponent(name: str) -> None:
    if _ROUNDED_BY_A_SPREADSHEET.fullmatch(name):
        raise InputError(f"the id {name} is in exponent form; export the column as text")


def _without_day_numbers(times: Int64s) -> Int64s:
    """20240131, and a spreadsheet's 45322 for that day, would pass for seconds in 1970."""
    if times.min() >= 1e11 or not (early := (times > 0) & (times < 1e11)).any():
        return times
    seconds = times[early] // 1000
    if seconds.min() >= 20_000 and seconds.max() < 60_000:
        cause = "may be a spreadsheet's number for a day; write it as YYYY-MM-DD"
        refuse_rows(early, lambda _: f"the time {seconds[0]} {cause}")
    with suppress(pa.ArrowInvalid):
        if seconds.min() >= 1900_01_01 and seconds.max() <= 2100_01_01:
            days = pc.strptime(pa.array(seconds).cast(pa.string()), "%Y%m%d", "ms")
            times[early] = as_times(days)
    return times
