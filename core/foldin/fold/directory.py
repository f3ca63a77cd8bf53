"""Row numbers for ids: the snapshot's own, then newcomers in order of arrival."""

import threading
from itertools import repeat

import numpy as np

from foldin.arrays import Int32s, Int64s
from foldin.ids import Ids
from foldin.snapshot import Side

UNKNOWN = np.iinfo(np.int32).max


class Directory:
    """Only ever grows, so models that descend from one another can share it."""

    _lock = threading.Lock()

    def __init__(self, side: Side) -> None:
        self._known_ids, self._known_rows = side.ids, side.row_of
        self._new_ids: list[str] = []
        self._new_rows: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._known_ids) + len(self._new_ids)

    def find(self, ids: Ids) -> Int32s:
        """Each id's row, or UNKNOWN."""
        rows, missing = self._known(ids.names)
        rows[missing] = [self._new_rows.get(ids.names[at], UNKNOWN) for at in missing]
        return rows[ids.codes]

    def enter(self, ids: Ids) -> Int32s:
        """Each id's row, giving the next free one to an id that has none."""
        rows, missing = self._known(ids.names)
        if missing:
            names = [ids.names[at] for at in missing]
            with self._lock:
                for name in dict.fromkeys(names):
                    if name not in self._new_rows:
                        self._new_ids.append(name)
                        self._new_rows[name] = len(self) - 1
            rows[missing] = list(map(self._new_rows.__getitem__, names))
        return rows[ids.codes]

    def ids(self, rows: Int32s | Int64s) -> list[str]:
        known, new, size = self._known_ids, self._new_ids, len(self._known_ids)
        return [known[row] if row < size else new[row - size] for row in rows.tolist()]

    def _known(self, names: list[str]) -> tuple[Int32s, list[int]]:
        rows = np.fromiter(map(self._known_rows.get, names, repeat(UNKNOWN)), np.int32, len(names))
        return rows, np.flatnonzero(rows == UNKNOWN).tolist()
