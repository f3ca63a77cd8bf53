"""Delimited text, plain or compressed, with one rating a line."""

import re
from collections.abc import Callable
from functools import reduce
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from upath import UPath

from foldin.arrays import Floats, Int64s
from foldin.compiled import in_parallel
from foldin.errors import InputError
from foldin.files import netflix
from foldin.files.layout import Layout, find_layout
from foldin.ids import Ids
from foldin.ratings import Ratings
from foldin.times import as_times, refuse_future

Column = Any
Parsed = TypeVar("Parsed")
_HEAD_BYTES = 1 << 16
_HEAD_LINES = 30
_ONE_BYTE_SEPARATOR = "\x1f"
_WHOLE_FLOAT = re.compile(r"-?\d+\.0+")
_ROUNDED_BY_A_SPREADSHEET = re.compile(r"\d([.,]\d+)?[eE]\+\d+")


def read(path: UPath) -> Ratings:
    with path.open("rb") as file:
        codec = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}.get(path.suffix.lower())
        return _parse((pa.input_stream(file, compression=codec) if codec else file).read())


def _parse(data: bytes) -> Ratings:
    head = [line.decode("utf-8-sig", "replace") for line in data[:_HEAD_BYTES].splitlines()]
    if b"\0" in data[:_HEAD_BYTES]:
        raise InputError("this is not UTF-8 text; save it as CSV in UTF-8")
    if head and netflix.is_netflix(head[0]):
        layout = netflix.LAYOUT
        cells = netflix.with_items(_split(netflix.as_three_columns(data), layout))
    else:
        layout = find_layout(head[:_HEAD_LINES])
        cells = _split(data, layout)
    filled = reduce(pc.or_, (pc.greater(pc.binary_length(column), 0) for column in cells.values()))
    lines = layout.skip + 1 + np.flatnonzero(filled.to_numpy(zero_copy_only=False))
    if not len(lines):
        raise InputError("the file has no ratings")

    parsers: Any = {"user": _encoded, "item": _encoded, "rating": _numbers, "time": _times}

    def column(role: str) -> Any:
        wanted = cells[role] if len(lines) == len(filled) else cells[role].filter(filled)
        return _converted(wanted, parsers[role], role, lines)

    users, items, values, *times = in_parallel(column, [role for role in parsers if role in cells])
    return Ratings(_ids(users), _ids(items), values, *(t.view("datetime64[ms]") for t in times))


def _split(data: bytes, layout: Layout) -> dict[str, Column]:
    separator = layout.separator
    if separator == "::":
        data, separator = data.replace(b"::", _ONE_BYTE_SEPARATOR.encode()), _ONE_BYTE_SEPARATOR
    names = [str(at) for at in range(layout.width)]
    for role, at in layout.columns.items():
        names[at] = role
    parsing = pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False)
    types = dict.fromkeys(layout.columns, pa.large_binary())
    converting = pyarrow.csv.ConvertOptions(include_columns=list(types), column_types=types)
    # The second try is slower: it clears lines of spaces, and knows a bad row's number.
    for threads in (True, False):
        reading = pyarrow.csv.ReadOptions(
            use_threads=threads, skip_rows=layout.skip, column_names=names
        )
        try:
            table = pyarrow.csv.read_csv(pa.BufferReader(data), reading, parsing, converting)
            return {role: table[role].combine_chunks() for role in layout.columns}
        except pa.ArrowInvalid as error:
            cause, data = str(error), re.sub(rb"(?m)^[ \t]+(?=\r?$)", b"", data)
    if odd := re.search(r"Row #(\d+): Expected (\d+) columns, got (\d+)", cause):
        raise InputError(f"line {odd[1]}: expected {odd[2]} columns, found {odd[3]}")
    raise InputError(f"no ratings could be read: {cause}")


def _converted(
    cells: Column, parse: Callable[[Column], Parsed], role: str, lines: Int64s
) -> Parsed:
    """Parse a whole column; if that fails, halve it until the first bad cell is left."""
    try:
        return parse(pc.utf8_trim_whitespace(cells.cast(pa.large_string())))
    except (pa.ArrowInvalid, InputError) as error:
        if len(cells) == 1:
            raise InputError(
                f"line {lines[0]}: {_explain(role, cells[0].as_py(), error)}"
            ) from None
        middle = len(cells) // 2
        _converted(cells[:middle], parse, role, lines[:middle])
        _converted(cells[middle:], parse, role, lines[middle:])
        raise


def _explain(role: str, cell: bytes, error: Exception) -> str:
    text = cell.decode(errors="replace")
    if not text.strip():
        return f"the {role} is missing"
    if text.encode() != cell:
        return f"the {role} {text!r:.40} is not UTF-8; save the file as UTF-8"
    return f"the rating {text!r:.40} is not a finite number" if role == "rating" else str(error)


def _encoded(texts: Column) -> Ids:
    ids = Ids.encoded(texts)
    if rounded := next(filter(_ROUNDED_BY_A_SPREADSHEET.fullmatch, ids.names), None):
        raise InputError(f"the id {rounded} is in exponent form; export the column as text")
    return ids


def _ids(ids: Ids) -> Ids:
    """A column of nothing but 1.0, 2.0 and so on held integers before it was saved."""
    if all(map(_WHOLE_FLOAT.fullmatch, ids.names)):
        return Ids([name.partition(".")[0] for name in ids.names], ids.codes)
    return ids


def _numbers(texts: Column) -> Floats:
    distinct = texts.dictionary_encode()
    numbers: Floats = (
        pc.replace_substring(distinct.dictionary, ",", ".").cast(pa.float32()).to_numpy()
    )
    if not np.isfinite(numbers).all():
        raise InputError("not finite")
    return numbers[np.asarray(distinct.indices, np.int32)]


def _times(texts: Column) -> Int64s:
    if pc.all(pc.ascii_is_decimal(texts)).as_py():
        times = as_times(texts.cast(pa.int64()).to_numpy())
    else:
        distinct = texts.dictionary_encode()
        times = as_times([text or None for text in distinct.dictionary.to_pylist()])
        times = times[distinct.indices.to_numpy()]
    refuse_future(times)
    return times
