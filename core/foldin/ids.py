"""User and item ids: text, kept exactly as given."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Literal, overload

import numpy as np

from foldin.arrays import Int32s
from foldin.errors import InputError

Kind = Literal["user", "item"]
KINDS: tuple[Kind, Kind] = ("user", "item")
OTHER: dict[Kind, Kind] = {"user": "item", "item": "user"}
LONGEST_ID = 512
_LENGTHS = frozenset(range(1, LONGEST_ID + 1))


def as_id(value: object) -> str:
    """Text stays as it is; an integer means its decimal text."""
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        value = str(value)
    if not isinstance(value, str):
        raise InputError(f"an id must be text or an integer, not {value!r:.40}")
    if not 0 < len(value) <= LONGEST_ID:
        raise InputError(f"an id must have 1 to {LONGEST_ID} characters, not {len(value)}")
    return str(value)


def as_column_id(value: object) -> str:
    """Tables turn integers into floats, so there a whole float means its integer."""
    if isinstance(value, float | np.floating) and value.is_integer():
        if abs(value) >= 2 ** (np.finfo(type(value)).nmant + 1):
            raise InputError(f"the id {value} is a float too large to be exact; keep ids as text")
        value = int(value)
    return as_id(float(value) if isinstance(value, np.floating) else value)


def as_ids(values: list[Any]) -> list[str]:
    types = set(map(type, values))
    if types == {int}:
        values, types = list(map(str, values)), {str}
    if types == {str} and set(map(len, values)) <= _LENGTHS:
        return values
    return list(map(as_column_id, values))


@dataclass(frozen=True, eq=False, repr=False)
class Ids(Sequence[str]):
    """A column of ids, as positions in a list of names. A name may be repeated or unused."""

    names: Sequence[str]
    codes: Int32s

    @classmethod
    def listed(cls, names: Sequence[str]) -> "Ids":
        return cls(names, np.arange(len(names), dtype=np.int32))

    @classmethod
    def of(cls, values: Iterable[object]) -> "Ids":
        if isinstance(values, Ids):
            return values
        if isinstance(values, str | bytes) or not isinstance(values, Iterable):
            raise InputError(f"expected a sequence of ids, not {values!r:.40}")
        if not hasattr(values, "__array__"):
            return cls.listed(as_ids(list(values)))
        array = np.asarray(values)
        if array.dtype.kind == "f" and array.ndim == 1:
            distinct, codes = np.unique(array, return_inverse=True)
            return cls(list(map(as_column_id, distinct)), codes.astype(np.int32))
        if array.dtype.kind in "iu" and array.ndim == 1 and len(array) > 1000:
            return cls.encoded(array)
        return cls.listed(as_ids(array.tolist()))

    @classmethod
    def encoded(cls, column: Any) -> "Ids":
        """From a long NumPy or Arrow array, with each name once."""
        import pyarrow.compute

        encoded = pyarrow.compute.dictionary_encode(column)
        return cls(as_ids(encoded.dictionary.to_pylist()), encoded.indices.to_numpy())

    @classmethod
    def joined(cls, columns: Sequence["Ids"]) -> "Ids":
        names: list[str] = []
        codes = []
        for column in columns:
            codes.append(column.codes + len(names))
            names += column.names
        return cls(names, np.concatenate(codes))

    def distinct(self) -> set[str]:
        used = np.zeros(len(self.names), np.bool_)
        used[self.codes] = True
        return set(compress(self.names, used.tolist()))

    def take(self, rows: Any) -> "Ids":
        taken = Ids(self.names, self.codes[rows])
        return Ids.listed(list(taken)) if len(taken) < len(self.names) else taken

    def __len__(self) -> int:
        return len(self.codes)

    def __iter__(self) -> Iterator[str]:
        return map(self.names.__getitem__, self.codes.tolist())

    @overload
    def __getitem__(self, at: int) -> str: ...
    @overload
    def __getitem__(self, at: slice) -> "Ids": ...
    def __getitem__(self, at: int | slice) -> "str | Ids":
        found = self.codes[at]
        return self.take(at) if isinstance(found, np.ndarray) else self.names[found]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"[{', '.join([*map(repr, self[:6]), *['...'] * (len(self) > 6)])}]"
