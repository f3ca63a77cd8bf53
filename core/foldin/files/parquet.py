"""Parquet, a row group at a time. Folders named `column=value` supply columns too."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from foldin.errors import InputError
from foldin.files.cells import Cells
from foldin.files.columns import Chosen, all_roles_of, candidates, roles_of

_MAGIC = b"PAR1"
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"


class RowGroup(NamedTuple):
    number: int
    first_row: int
    rows: int


def row_groups(file: IO[bytes]) -> list[RowGroup] | None:
    """None if it is not Parquet."""
    if file.read(len(_MAGIC)) != _MAGIC:
        return None
    with _explained():
        footer = pyarrow.parquet.read_metadata(file)
    sizes = [footer.row_group(at).num_rows for at in range(footer.num_row_groups)]
    firsts = np.cumsum([0, *sizes]).tolist()
    return [RowGroup(at, firsts[at], size) for at, size in enumerate(sizes) if size]


def partition_keys(folders: Sequence[str]) -> dict[str, str | None]:
    pairs = (map(unquote, name.split("=", 1)) for name in folders if "=" in name)
    return {key: None if value == _NULL_KEY else value for key, value in pairs}


def cells(keys: dict[str, str | None], group: RowGroup, chosen: Chosen, source: IO[bytes]) -> Cells:
    with _explained():
        file = pyarrow.parquet.ParquetFile(source, page_checksum_verification=True)
        stored = file.schema_arrow.names
        own = roles_of(stored, chosen)
        offered = candidates([*keys], chosen)
        rivals = {[*keys][at] for role in own for at in offered[role]}
        every = [*stored, *(key for key in keys if key not in rivals)]
        names = {role: every[at] for role, at in all_roles_of(every, chosen).items()}
        table = file.read_row_group(group.number, [names[role] for role in own])
    columns = {
        role: table[name] if role in own else pa.repeat(pa.scalar(keys[name], "str"), group.rows)
        for role, name in names.items()
    }
    return Cells(columns, names, lambda row: f"row {group.first_row + row + 1}")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"this Parquet file cannot be read: {error}") from None
