"""Row numbers for ids: the snapshot's own, then newcomers in order of arrival."""

import threading
from itertools import repeat

from foldin.arrays import Int32s, Int64s
from foldin.ids import Ids
from foldin.index import UNKNOWN
from foldin.packed import packed
from foldin.snapshot import Side


class Directory:
    """Only ever grows, so models that descend from one another can share it."""

    _lock = threading.Lock()

    def __init__(self, side: Side) -> None:
        self._known_ids, self._index = side.ids, side.index
        self._new_ids: list[str] = []
        self._new_rows: dict[bytes, int] = {}

    def __len__(self) -> int:
        return len(self._known_ids) + len(self._new_ids)

    def find(self, ids: Ids) -> Int32s:
        """Each id's row, or UNKNOWN."""
        rows, missing, names = self._known(ids)
        if names:
            rows[missing] = list(map(self._new_rows.get, names, repeat(UNKNOWN)))
        return rows

    def find_one(self, name: str) -> int:
        row = self._index.find(data := packed([name]))[0].item()
        return self._new_rows.get(data[:-1], UNKNOWN) if row == UNKNOWN else int(row)

    def enter(self, ids: Ids) -> Int32s:
        """Each id's row, giving the next free one to an id that has none."""
        rows, missing, names = self._known(ids)
        if names:
            with self._lock:
                for name in dict.fromkeys(names):
                    if name not in self._new_rows:
                        self._new_ids.append(name.decode())
                        self._new_rows[name] = len(self) - 1
            rows[missing] = list(map(self._new_rows.__getitem__, names))
        return rows

    def ids(self, rows: Int32s | Int64s) -> list[str]:
        known, new, size = self._known_ids, self._new_ids, len(self._known_ids)
        return [known[row] if row < size else new[row - size] for row in rows.tolist()]

    def _known(self, ids: Ids) -> tuple[Int32s, Int64s, list[bytes]]:
        """Rows in the snapshot; and the places and names of the ids that it lacks."""
        data = packed(ids.names)
        rows, starts = self._index.find(data)
        rows = rows[ids.codes]
        missing = (rows == UNKNOWN).nonzero()[0]
        if not len(missing):
            return rows, missing, []
        codes = ids.codes[missing]
        spans = map(slice, starts[codes].tolist(), (starts[codes + 1] - 1).tolist())
        return rows, missing, list(map(data.__getitem__, spans))
