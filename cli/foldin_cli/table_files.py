"""Writing a table bit by bit, as Parquet or CSV. The file appears only once it is whole."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from foldin.errors import InputError
from foldin.places import failing_as

Table = Any
_FORMULA = r"^([=+@\t\r]|-.*[^0-9])"


@contextmanager
def writing(path: Path) -> Iterator[Callable[[Table], None]]:
    formats = {".parquet": pyarrow.parquet.ParquetWriter, ".csv": pyarrow.csv.CSVWriter}
    if (suffix := path.suffix.lower()) not in formats:
        raise InputError(f"{path} must end in .parquet or .csv")
    unfinished, writers = path.with_name(f".{path.name}.{os.getpid()}"), list[Any]()

    def write(table: Table) -> None:
        table = _for_spreadsheets(table) if suffix == ".csv" else table
        if not writers:
            writers.append(stack.enter_context(formats[suffix](file, table.schema)))
        writers[0].write_table(table)

    try:
        with failing_as(f"write {path}", InputError):
            with unfinished.open("wb") as file, ExitStack() as stack:
                yield write
            unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def _for_spreadsheets(table: Table) -> Table:
    """A list becomes numbered columns, and text that could pass for a formula gains a ' ."""
    columns: dict[str, Any] = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_fixed_size_list(column.type):
            columns |= {
                f"{name}{at}": pc.list_element(column, at) for at in range(column.type.list_size)
            }
        elif pa.types.is_string(column.type):
            columns[name] = pc.replace_substring_regex(column, _FORMULA, r"'\1", max_replacements=1)
        else:
            columns[name] = column
    return pa.table(columns)
