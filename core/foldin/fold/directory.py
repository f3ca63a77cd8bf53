"""Row numbers for ids: the snapshot's own, then newcomers as they are entered."""

import threading
from functools import partial

import numpy as np

from foldin.arrays import Int32s, Int64s
from foldin.ids import Ids
from foldin.index import Index, once_each
from foldin.packed import PackedNames, packed
from foldin.snapshot import Side

_ONLY = np.zeros(1, np.int32)
_EMPTY = Index(np.empty(0, np.uint8), np.zeros(1, np.int64), np.empty(0, np.int32), 0)


class Directory:
    """Only ever grows, so models that descend from one another can share it."""

    _lock = threading.Lock()

    def __init__(self, side: Side) -> None:
        self._known_ids, self._known = side.ids, side.index
        self._new_ids: list[str] = []
        self._new = _EMPTY

    def __len__(self) -> int:
        return len(self._known_ids) + len(self._new_ids)

    def find(self, ids: Ids) -> Int32s:
        """Each id's row, or UNKNOWN."""
        return once_each(ids, partial(self._rows, add=False))

    def find_one(self, name: str) -> int:
        return int(self._rows(packed([name]), _ONLY, add=False)[0])

    def enter(self, ids: Ids) -> Int32s:
        """Each id's row, giving the next free one to an id that has none."""
        return once_each(ids, self._rows)

    def ids(self, rows: Int32s | Int64s) -> list[str]:
        known, new, size = self._known_ids, self._new_ids, len(self._known_ids)
        return [known[row] if row < size else new[row - size] for row in rows.tolist()]

    def _rows(self, names: bytes, codes: Int32s, add: bool = True) -> Int32s:
        rows, unknown = self._known.search(names, codes)
        if unknown and (add or self._new_ids):
            with self._lock:
                new, before = self._new, len(self._new_ids)
                if add:
                    new = self._new = new.with_room(before, unknown, len(names))
                after = new.complete(before, names, codes, rows, len(self._known_ids), add)
                self._new_ids += PackedNames(
                    bytes(new.text[new.starts[before] : new.starts[after]])
                )
        return rows
