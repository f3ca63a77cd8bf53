"""From the cells of any format to checked ratings, so that all formats have the same rules."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from foldin.compiled import in_parallel
from foldin.errors import InputError
from foldin.files import values
from foldin.files.values import BadRowError, Column, refuse_rows
from foldin.ids import as_column_id
from foldin.ratings import Ratings
from foldin.scale import Scale, off_scale, outside
from foldin.times import NO_TIME, future, in_the_future

_READERS: dict[str, Callable[[Column], Any]] = {
    "user": partial(values.ids, role="user"),
    "item": partial(values.ids, role="item"),
    "rating": values.numbers,
    "time": values.times,
    "op": values.deletes,
}


class Cells(NamedTuple):
    columns: dict[str, Column]  # by role: Arrow's, or a list of anything
    names: dict[str, str]  # what the source calls them
    where: Callable[[int], str]  # a row's line, for messages

    def ratings(self, scale: Scale | None = None) -> Ratings:
        if not len(self.columns["user"]):
            raise InputError("there are no ratings in it")
        try:
            return self._checked(scale)
        except BadRowError as bad:
            raise InputError(f"{self.where(bad.row)}: {bad.cause}") from None

    def _checked(self, scale: Scale | None) -> Ratings:
        read = dict(zip(self.columns, in_parallel(self._read, [*self.columns]), strict=True))
        numbers, deleted = read["rating"], read.get("op", False)
        times = read["time"] if "time" in read else np.full(len(numbers), NO_TIME)
        refuse_rows(~(np.isfinite(numbers) | deleted), self._no_number)
        if "op" in read:
            numbers[deleted] = np.nan
        if scale:
            refuse_rows(outside(numbers, scale), lambda row: off_scale(numbers[row], scale))
        refuse_rows(in_the_future(times), lambda row: future(times[row]))
        return Ratings.unchecked(read["user"], read["item"], numbers, times)

    def _read(self, role: str) -> Any:
        column = self.columns[role]
        if isinstance(column, list):
            column = _as_text(column, as_column_id if role in ("user", "item") else str)
        if isinstance(column, pa.Array):
            column = pa.chunked_array([column])
        try:
            if pa.types.is_dictionary(column.type):
                column = column.cast(column.type.value_type)
            return _READERS[role](column)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise InputError(f"the {role} column cannot be read: it holds {column.type}") from None

    def _no_number(self, row: int) -> str:
        cell = self.columns["rating"][row]
        cell = cell.as_py() if isinstance(cell, pa.Scalar) else cell
        text = cell.decode() if isinstance(cell, bytes) else str(cell)
        if cell is None or not text.strip():
            return "the rating is missing"
        return f"the rating {text!r:.40} is not a finite number"


def _as_text(column: list[Any], spell: Callable[[Any], str]) -> Column:
    texts = values.each(column, lambda cell: None if cell is None else spell(cell))
    return pa.array(texts, pa.large_string())
