"""One model's published vectors, updated in place."""

from itertools import repeat

import numpy as np

from foldin.arrays import Floats, Int32s
from foldin.ids import KINDS, Ids, Kind
from foldin.index import UNKNOWN
from foldin.queries import Entries, Score, Table, shelf_of
from foldin.shelf import Catalogue, Shelf
from foldin.wire.models import ModelInfo

_MOST_CHANGED = 0.1  # of the items, before all are shelved again


class _Side:
    def __init__(self) -> None:
        self.ids: list[str] = []
        self.rows: dict[str, int] = {}
        self.vectors, self.counts = np.zeros((1, 0), np.float32), np.zeros(1, np.int32)

    def put(self, name: str, vector: list[float], count: int) -> int:
        if (row := self.rows.setdefault(name, len(self.ids))) == len(self.ids):
            self.ids.append(name)
            if len(self.ids) == len(self.counts):  # a spare row stands for unknown ids
                wider = len(vector) - self.vectors.shape[1]
                self.vectors = np.pad(self.vectors, ((0, len(self.ids)), (0, wider)))
                self.counts = np.pad(self.counts, (0, len(self.ids)))
        self.vectors[row], self.counts[row] = vector, count
        return row


class PublishedTable(Table):
    info: ModelInfo

    def __init__(self) -> None:
        self._sides = {kind: _Side() for kind in KINDS}
        self._main: Shelf | None = None
        self._changed: set[int] = set()
        self._catalogue: Catalogue | None = None

    def describe(self, info: ModelInfo) -> None:
        self.info, self.rating_range, self.ranking = info, info.rating_range, info.ranking
        self._averages = {
            "user": np.array(info.average_user, np.float32),
            "item": np.array(info.average_item, np.float32),
        }

    def put(self, kind: Kind, name: str, vector: list[float], count: int) -> None:
        self._note(kind, self._sides[kind].put(name, vector, count))

    def drop(self, kind: Kind, name: str) -> None:
        if (row := self._sides[kind].rows.get(name)) is not None:
            self._sides[kind].counts[row] = 0
            self._note(kind, row)

    def __len__(self) -> int:
        return sum(int(np.count_nonzero(side.counts)) for side in self._sides.values())

    def rows(self, kind: Kind, ids: Ids) -> Int32s:
        found = map(self._sides[kind].rows.get, ids.names, repeat(UNKNOWN))
        return np.fromiter(found, np.int32, len(ids.names))[ids.codes]

    def ids(self, kind: Kind, rows: Int32s) -> list[str]:
        return list(map(self._sides[kind].ids.__getitem__, rows.tolist()))

    def entries(self, kind: Kind, rows: Int32s) -> Entries:
        side, average = self._sides[kind], self._averages[kind]
        counts = side.counts[rows := np.minimum(rows, len(side.ids))]
        if not side.ids:
            return Entries(np.tile(average, (len(rows), 1)), counts)
        return Entries(np.where(counts[:, None] > 0, side.vectors[rows], average), counts)

    def over_all(self, kind: Kind, score: Score) -> Floats:
        return score(self._everyone(kind))

    def _everyone(self, kind: Kind) -> Entries:
        side = self._sides[kind]
        if not side.ids:
            return self.entries(kind, np.empty(0, np.int32))
        return Entries(side.vectors[: len(side.ids)], side.counts[: len(side.ids)])

    def catalogue(self) -> Catalogue:
        if self._catalogue is None:
            items, users = (
                self._everyone("item"),
                self.entries("user", np.arange(99, dtype=np.int32)),
            )
            if self._main is None or len(self._changed) > _MOST_CHANGED * len(items.counts):
                rows = np.arange(len(items.counts), dtype=np.int32)
                self._main, self._changed = (
                    shelf_of(rows, items, self.ranking, users.vectors),
                    set(),
                )
            changed = np.array(sorted(self._changed), np.int32)
            shelf = shelf_of(changed, self.entries("item", changed), self.ranking, users.vectors)
            self._catalogue = Catalogue(self._main, changed, shelf)
        return self._catalogue

    def _note(self, kind: Kind, row: int) -> None:
        if kind == "item":
            self._changed.add(row)
            self._catalogue = None
