"""Delimited text, with one rating a line."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from mmap import mmap
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from foldin.errors import InputError
from foldin.files.cells import Cells
from foldin.files.layout import SPACES, Layout
from foldin.files.values import Column

Data = bytes | mmap
_ONE_BYTE_SEPARATOR = "\x1f"
_PLAIN_NUMBERS = {"rating": pa.float32(), "time": pa.int64()}
_BLOCK_BYTES = 1 << 20
_SPACES_OUTSIDE_QUOTES = re.compile(rb'(?m)[ \t]+(?=(?:[^"\n]*"[^"\n]*")*[^"\n]*$)')


def cells(data: Data, layout: Layout) -> Cells:
    names = {role: layout.names[at] for role, at in layout.roles.items()}
    return without_empty_rows(*split(data, layout), names)


def split(data: Data, layout: Layout) -> tuple[dict[str, Column], Sequence[int]]:
    """The columns as bytes or numbers, and the line on which each row starts."""
    quoted = data.find(b'"') >= 0
    spaced_quotes = quoted and data.find(f'{layout.separator} "'.encode()) >= 0
    if layout.separator != SPACES and not spaced_quotes:
        for types in (_PLAIN_NUMBERS, {}):
            with suppress(pa.ArrowInvalid):
                return _split(data, layout, quoted, types, threads=True)
    separator = layout.separator
    data, layout = _tidied(data[:] + b"\n", layout)
    try:
        return _split(
            data, layout, quoted, {}, threads=False
        )  # one thread knows a bad row's number
    except pa.ArrowInvalid as error:
        if odd := re.search(r"Row #(\d+): Expected (\d+) columns, got (\d+): (.*)", str(error)):
            line = _first_lines(data, layout)[int(odd[1]) - layout.skip - 1]
            text = odd[4].replace(_ONE_BYTE_SEPARATOR, separator)
            cause = f"expected {odd[2]} columns, found {odd[3]} in {text!r:.60}"
            raise InputError(f"line {line}: {cause}") from None
        _first_lines(data, layout)
        raise InputError(f"no ratings could be read: {error}") from None


def without_empty_rows(
    columns: dict[str, Column], lines: Sequence[int], names: dict[str, str]
) -> Cells:
    if not columns["user"].null_count:
        return Cells(columns, names, lambda row: f"line {lines[row]}")
    empty = np.array(columns["user"].is_null())
    empty[empty.copy()] = ~np.any([_filled(column.filter(empty)) for column in columns.values()], 0)
    kept = np.flatnonzero(~empty)
    filled = {role: column.filter(~empty) for role, column in columns.items()}
    return Cells(filled, names, lambda row: f"line {lines[kept[row]]}")


def _filled(column: Column) -> Column:
    if pa.types.is_binary(column.type):
        return pc.match_substring_regex(column, r"\S").fill_null(False)
    return column.is_valid()


def _split(
    data: Data, layout: Layout, quoted: bool, typed: dict[str, Any], threads: bool
) -> tuple[dict[str, Column], Sequence[int]]:
    """A doubled separator is read as two, with a column between them that must be empty."""
    step = len(layout.separator)
    names = [str(at) for at in range(step * (len(layout.names) - 1) + 1)]
    types: dict[str, Any] = dict.fromkeys(names[1::2] if step == 2 else [], pa.null())
    types |= {names[step * at]: typed.get(role, pa.binary()) for role, at in layout.roles.items()}
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(
            use_threads=threads, block_size=_BLOCK_BYTES, skip_rows=layout.skip, column_names=names
        ),
        pyarrow.csv.ParseOptions(
            delimiter=layout.separator[0], ignore_empty_lines=False, newlines_in_values=quoted
        ),
        pyarrow.csv.ConvertOptions(
            include_columns=[*types], column_types=types, null_values=[""], strings_can_be_null=True
        ),
    )
    columns = {role: table[names[step * at]] for role, at in layout.roles.items()}
    lines = range(layout.skip + 1, layout.skip + 1 + len(table))
    if quoted and lines.stop - 1 != data[:-1].count(b"\n") + 1:
        return columns, _first_lines(data, layout)
    return columns, lines


def _tidied(data: bytes, layout: Layout) -> tuple[bytes, Layout]:
    """With a separator of one byte, and without the spaces that confuse the parser."""
    data = re.sub(rb"(?m)^[ \t]+$", b"", data.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
    separator = layout.separator.encode()
    if layout.separator == SPACES:
        data = _SPACES_OUTSIDE_QUOTES.sub(b" ", re.sub(rb"(?m)^[ \t]+|[ \t]+$", b"", data))
    elif len(separator) > 1:
        data = data.replace(separator, _ONE_BYTE_SEPARATOR.encode())
        layout = layout._replace(separator=_ONE_BYTE_SEPARATOR)
    elif b'"' in data:
        data = re.sub(rb'(?<![^\n%b]) *((?:"[^"]*")+)' % separator, rb"\1", data)
    return data, layout


def _first_lines(data: Data, layout: Layout) -> Sequence[int]:
    """A quoted cell may span lines. A quote that is left open would swallow ratings."""
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace")
    for _ in range(layout.skip):
        text.readline()
    rows, lines = csv.reader(text, delimiter=layout.separator[0], strict=True), [layout.skip + 1]
    try:
        lines.extend(layout.skip + rows.line_num + 1 for _ in rows)
    except csv.Error:
        cause = "a quote is not closed at the end of its cell, or a cell is too long"
        raise InputError(f"line {lines[-1]}: {cause}") from None
    return lines
