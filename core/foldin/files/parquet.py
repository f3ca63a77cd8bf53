"""Parquet, a row group at a time. Folders named `column=value` supply columns too."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from upath import UPath

from foldin.errors import InputError
from foldin.files.layout import roles_of
from foldin.ids import Ids
from foldin.ratings import Ratings
from foldin.times import as_times

Column = Any
_MAGIC = b"PAR1"
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"


class RowGroup(NamedTuple):
    number: int
    first_row: int
    rows: int


def row_groups(path: UPath) -> list[RowGroup] | None:
    """None if it is not Parquet."""
    with path.open("rb") as file, _explained():
        if file.read(len(_MAGIC)) != _MAGIC:
            return None
        footer = pyarrow.parquet.read_metadata(file)
    sizes = [footer.row_group(at).num_rows for at in range(footer.num_row_groups)]
    firsts = np.cumsum([0, *sizes]).tolist()
    return [RowGroup(at, firsts[at], size) for at, size in enumerate(sizes) if size]


def partition_keys(folders: Sequence[str]) -> dict[str, str | None]:
    pairs = (map(unquote, name.split("=", 1)) for name in folders if "=" in name)
    return {key: None if value == _NULL_KEY else value for key, value in pairs}


def read(path: UPath, keys: dict[str, str | None], group: RowGroup) -> Ratings:
    with path.open("rb") as source, _explained():
        file = pyarrow.parquet.ParquetFile(source, page_checksum_verification=True)
        names = file.schema_arrow.names
        stored = {role: names[at] for role, at in roles_of(names).items()}
        table = file.read_row_group(group.number, list(stored.values()))
    columns = {
        role: pa.repeat(pa.scalar([*keys.values()][at], pa.string()), group.rows)
        for role, at in roles_of(list(keys)).items()
        if role not in stored
    } | {role: table[name].combine_chunks() for role, name in stored.items()}
    if missing := [role for role in ("user", "item", "rating") if role not in columns]:
        raise InputError(f"no column names the {missing[0]}, among {', '.join(names)!r:.200}")

    def parsed(role: str, parse: Any) -> Any:
        column = columns[role]
        column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
        if role != "time" and pc.any(empty := pc.is_null(column, nan_is_null=True)).as_py():
            row = group.first_row + pc.index(empty, True).as_py() + 1
            raise InputError(f"row {row}: the {role} is missing")
        with _explained(f"the {role} column"):
            return parse(column)

    times = parsed("time", _times) if "time" in columns else None
    return Ratings(parsed("user", _ids), parsed("item", _ids), parsed("rating", _numbers), times)


def _ids(column: Column) -> Ids:
    if pa.types.is_floating(column.type) or pa.types.is_decimal(column.type):
        column = column.cast(pa.int64())  # which refuses fractions
    return Ids.encoded(column)


def _numbers(column: Column) -> Any:
    return column.cast(pa.float32(), safe=False).to_numpy()


def _times(column: Column) -> Any:
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return column.to_numpy(zero_copy_only=False)
    return as_times(column.to_numpy(zero_copy_only=False)).view("datetime64[ms]")


@contextmanager
def _explained(what: str = "this Parquet file") -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"{what} cannot be read: {error}") from None
