"""Tables in memory: pandas, polars, Arrow or a dict of columns. Only Arrow is imported."""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from foldin.errors import InputError
from foldin.files.cells import Cells
from foldin.files.columns import Chosen, all_roles_of
from foldin.files.values import Column


def cells(table: Any, chosen: Chosen) -> Cells:
    keys = _keys(table)
    roles = all_roles_of(list(map(str, keys)), chosen)
    names = {role: str(keys[at]) for role, at in roles.items()}
    if twice := [name for name in names.values() if keys.count(name) > 1]:
        raise InputError(f"several columns are named {twice[0]!r}; rename one")
    columns = {role: _in_arrow(table[keys[at]]) for role, at in roles.items()}
    if len(set(map(len, columns.values()))) > 1:
        raise InputError("the columns differ in length")
    return Cells(columns, names, "row {}".format)


def _keys(table: Any) -> list[Any]:
    if isinstance(table, Mapping):
        return list(table)
    if not hasattr(table, "shape") or not hasattr(table, "columns"):
        raise InputError(f"expected a pandas, polars or Arrow table, not {type(table).__name__}")
    return list(
        table.column_names if isinstance(table, pa.Table | pa.RecordBatch) else table.columns
    )


def _in_arrow(column: Any) -> Column:
    if isinstance(column, str | bytes) or not isinstance(column, Iterable):
        raise InputError(f"expected a column, not {column!r:.40}")
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return column
    try:
        return column.to_arrow() if hasattr(column, "to_arrow") else pa.array(column)
    except (pa.ArrowException, OverflowError):
        return list(column)  # of mixed types
