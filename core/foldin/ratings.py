"""A checked table of ratings and deletes, as users hand them over."""

import copy
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from foldin.arrays import Bools, Floats, Int64s
from foldin.errors import InputError
from foldin.events import Events, stamps
from foldin.ids import Ids
from foldin.times import NO_TIME, as_times, refuse_future

if TYPE_CHECKING:
    from foldin.files.columns import Columns


class Ratings:
    """Ratings, one a row. A row marked in `deleted` removes its pair's rating instead.

    Ids are text or integers. Timestamps are epoch seconds or milliseconds, ISO 8601 text or
    datetimes, and None where a row has no time.
    """

    users: Ids
    items: Ids
    values: Floats  # NaN for a delete
    times: Int64s  # milliseconds

    def __init__(
        self,
        users: Iterable[object],
        items: Iterable[object],
        values: Iterable[float | None],
        timestamps: Iterable[object] | None = None,
        deleted: Iterable[bool] | None = None,
    ) -> None:
        self.users, self.items = Ids.of(users), Ids.of(items)
        self.values = _column("values", values, np.float32)
        rows = len(self.values)
        self.times = np.broadcast_to(NO_TIME, rows) if timestamps is None else as_times(timestamps)
        deletes = np.zeros(rows, bool) if deleted is None else _column("deleted", deleted, bool)

        columns = {"users": self.users, "items": self.items, "timestamps": self.times}
        for name, column in (columns | {"deleted": deletes}).items():
            if len(column) != rows:
                raise InputError(f"there are {rows} values but {len(column)} {name}")
        usable = np.isfinite(self.values) | deletes
        if not usable.all():
            raise InputError(f"the rating in row {usable.argmin()} is not a finite number")
        refuse_future(self.times)
        self.values[deletes] = np.nan

    @classmethod
    def from_table(cls, table: Any, columns: "Columns" = None) -> "Ratings":
        """From a pandas, polars or Arrow table or a dict of columns, by the rules for files."""
        from foldin.files import tables
        from foldin.files.columns import chosen_from

        return tables.cells(table, chosen_from(columns)).ratings()

    @classmethod
    def from_sparse(
        cls,
        matrix: Any,
        users: Iterable[object] | None = None,
        items: Iterable[object] | None = None,
    ) -> "Ratings":
        """From the stored entries, zeros too, of a SciPy matrix with a row for each user.

        Without `users` or `items`, the ids are the positions from 0.
        """
        if not hasattr(matrix, "tocoo") or matrix.ndim != 2:
            raise InputError(f"expected a SciPy sparse matrix, not {type(matrix).__name__}")
        entries, columns = matrix.tocoo(), []
        for given, size, places in zip((users, items), matrix.shape, entries.coords, strict=True):
            ids = None if given is None else Ids.of(given)
            if ids is not None and len(ids) != size:
                raise InputError(f"there are {len(ids)} ids for a side of {size}")
            columns.append(places if ids is None else ids.take(places))
        return cls(columns[0], columns[1], entries.data)

    @classmethod
    def unchecked(cls, users: Ids, items: Ids, values: Floats, times: Int64s) -> "Ratings":
        ratings = cls.__new__(cls)
        ratings.users, ratings.items, ratings.values, ratings.times = users, items, values, times
        return ratings

    @classmethod
    def joined(cls, parts: Sequence["Ratings"]) -> "Ratings":
        if len(parts) == 1:
            return parts[0]
        return cls.unchecked(
            Ids.joined([part.users for part in parts]),
            Ids.joined([part.items for part in parts]),
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.times for part in parts]),
        )

    @property
    def deleted(self) -> Bools:
        return np.isnan(self.values)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Bools | Int64s) -> "Ratings":
        """The rows of a slice, a mask or an array of positions."""
        if isinstance(rows, int | np.integer):
            raise TypeError("index Ratings with a slice, a mask or an array of positions")
        part = copy.copy(self)
        part.users, part.items = self.users.take(rows), self.items.take(rows)
        part.values, part.times = self.values[rows], self.times[rows]
        return part

    def __repr__(self) -> str:
        users, items = len(self.users.distinct()), len(self.items.distinct())
        return f"<{len(self):,} ratings by {users:,} users of {items:,} items>"

    def stamped(self, start: int, assumed_time: int | None = None) -> Events:
        places, times = range(start, start + len(self.values)), np.ascontiguousarray(self.times)
        return Events(self.users, self.items, self.values, *stamps(times, places, assumed_time))


def _column(name: str, values: Iterable[Any], dtype: type) -> Any:
    try:
        with np.errstate(over="ignore"):
            column: Any = np.array(values if hasattr(values, "__len__") else list(values), dtype)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a sequence of numbers: {error}") from None
    if column.ndim != 1:
        raise InputError(f"{name} must have one dimension, not {column.ndim}")
    return column
