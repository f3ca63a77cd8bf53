"""A snapshot plus the events since, as a table to ask questions of."""

import numpy as np

from foldin.arrays import Floats, Int32s
from foldin.fold.state import State
from foldin.history import NO_HISTORY, History, select
from foldin.ids import Ids, Kind, as_id
from foldin.queries import NO_ROWS, Entries, Score, Table, shelf_of
from foldin.shelf import Catalogue, Shelf


class FoldedTable(Table):
    def __init__(self, state: State, before: "FoldedTable | None" = None) -> None:
        """What `before` has worked out about the same snapshot is shared."""
        self.state = state
        self._main: list[Shelf] = []
        self._catalogue: Catalogue | None = None
        self.rating_range = state.snapshot.facts.rating_range
        self.ranking = before.ranking if before else state.snapshot.facts.ranking()
        if before:
            self._main = before._main
            if before.state.sides["item"] is state.sides["item"]:
                self._catalogue = before._catalogue

    def rows(self, kind: Kind, ids: Ids) -> Int32s:
        return self.state.directories[kind].find(ids)

    def ids(self, kind: Kind, rows: Int32s) -> list[str]:
        return self.state.directories[kind].ids(rows)

    def entries(self, kind: Kind, rows: Int32s) -> Entries:
        side = self.state.sides[kind]
        if side.layers:
            return Entries(*side.states(rows)[:2])
        rows = side.base_rows(rows)
        return Entries(side.base_vectors[rows], side.base.counts[rows])

    def over_all(self, kind: Kind, score: Score) -> Floats:
        side, changed = self.state.sides[kind], self._changed(kind)
        scores = score(Entries(side.base_vectors, side.base.counts))
        scores = np.pad(scores, (0, len(self.state.directories[kind]) + 1 - len(scores)), "edge")
        scores[changed] = score(self.entries(kind, changed))
        return scores

    def catalogue(self) -> Catalogue:
        if self._catalogue is None:
            items, users = self.state.sides["item"], self.state.snapshot.vectors["user"]
            if not self._main:
                rows = np.arange(len(items.base.counts), dtype=np.int32)
                stored = Entries(items.base_vectors, items.base.counts)
                self._main.append(shelf_of(rows, stored, self.ranking, users))
            changed = self._changed("item")
            shelf = shelf_of(changed, self.entries("item", changed), self.ranking, users)
            self._catalogue = Catalogue(self._main[0], changed, shelf)
        return self._catalogue

    def ratings_of(self, users: Int32s) -> History:
        """In the order of `users`, with delete marks."""
        return select(self.state.sides["user"].histories(np.unique(users), NO_HISTORY), users)

    def user(self, row: int) -> tuple[Floats, Int32s]:
        """The vector, as a matrix, and the rows of the rated items."""
        vectors, history = self.state.sides["user"].one(row)
        return vectors, history.others[~np.isnan(history.values)]

    def user_named(self, name: object) -> tuple[Floats, Int32s]:
        return self.user(self.state.directories["user"].find_one(as_id(name)))

    def _changed(self, kind: Kind) -> Int32s:
        owners = (layer.history.owners for layer in self.state.sides[kind].layers)
        return np.unique(np.concatenate([NO_ROWS, *owners]))
