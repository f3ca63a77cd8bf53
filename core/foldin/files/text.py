"""Unpacking a text file, and telling its format from its first lines."""

import io
import mmap
import re
from codecs import BOM_UTF8
from typing import IO

import pyarrow as pa

from foldin.errors import InputError
from foldin.files import delimited, jester, jsonl, netflix
from foldin.files.cells import Cells
from foldin.files.columns import Chosen
from foldin.files.delimited import Data
from foldin.files.layout import find_layout

_HEAD_BYTES = 1 << 16
_HEAD_LINES = 30
_CODECS = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh\d1AY", "zstd": rb"\x28\xb5\x2f\xfd"}


def cells(chosen: Chosen, file: IO[bytes]) -> Cells:
    data = _contents(file)
    head = [line.decode(errors="replace") for line in data[:_HEAD_BYTES].splitlines()[:_HEAD_LINES]]
    first, second, *_ = [*filter(None, map(str.strip, head)), "", ""]
    if not first:
        raise InputError("the file is empty")
    if "\0" in first:
        raise InputError("this is not UTF-8 text; save it as CSV in UTF-8")
    if jsonl.is_json(first) or second.startswith('{"'):
        return jsonl.cells(data[:], chosen)
    if not chosen and netflix.is_netflix(first):
        return netflix.cells(data[:])
    if not chosen and (layout := jester.layout_of(first)):
        return jester.cells(data, layout)
    return delimited.cells(data, find_layout(head, chosen))


def _contents(file: IO[bytes]) -> Data:
    local = isinstance(file, io.BufferedReader)
    data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if local else file.read()
    for codec, magic in _CODECS.items():
        if re.match(magic, data):
            data = pa.input_stream(pa.py_buffer(data), compression=codec).read()
    return data[len(BOM_UTF8) :] if re.match(BOM_UTF8, data) else data
