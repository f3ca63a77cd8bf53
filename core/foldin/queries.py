"""Predictions, lists and likenesses, from any table of vectors: a model's or a replica's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from foldin.arrays import Floats, Int32s
from foldin.errors import InputError
from foldin.ids import Ids, Kind, as_id
from foldin.ranking import Ranking, best_items, predicted_ratings
from foldin.shelf import NOBODY, Catalogue, Shelf

Scored = list[tuple[str, float]]
NO_ROWS = np.empty(0, np.int32)
_OUT = np.float32(-np.inf)
_PAIRS_AT_ONCE = 8192
LONGEST_SEARCH = 200  # for a longer list, scoring every item is quicker


class Entries(NamedTuple):
    vectors: Floats
    counts: Int32s


Score = Callable[[Entries], Floats]


class Table(ABC):
    """An id that it lacks has a row past the end, which reads as the average with no ratings."""

    rating_range: tuple[float, float]
    ranking: Ranking

    @abstractmethod
    def rows(self, kind: Kind, ids: Ids) -> Int32s: ...

    @abstractmethod
    def ids(self, kind: Kind, rows: Int32s) -> list[str]: ...

    @abstractmethod
    def entries(self, kind: Kind, rows: Int32s) -> Entries: ...

    @abstractmethod
    def over_all(self, kind: Kind, score: Score) -> Floats:
        """For every row, without copying the vectors."""

    @abstractmethod
    def catalogue(self) -> Catalogue: ...

    def row(self, kind: Kind, name: object) -> Int32s:
        return self.rows(kind, Ids.listed([as_id(name)]))

    def predict(self, users: Iterable[object], items: Iterable[object]) -> Floats:
        user_rows, item_rows = self.rows("user", Ids.of(users)), self.rows("item", Ids.of(items))
        if len(user_rows) != len(item_rows):
            raise InputError(f"there are {len(user_rows)} users but {len(item_rows)} items")
        predicted = np.empty(len(user_rows), np.float32)
        for start in range(0, len(predicted), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            user, item = (
                self.entries("user", user_rows[part]),
                self.entries("item", item_rows[part]),
            )
            predicted[part] = predicted_ratings(user.vectors, item.vectors, self.rating_range)
        return predicted

    def best(
        self,
        users: Floats,
        n: int,
        rated: Int32s = NO_ROWS,
        exclude: Iterable[object] = (),
        among: Iterable[object] | None = None,
        ranking: Ranking | None = None,
    ) -> Scored:
        """For several users, by the lowest of their scores. `rated` are rows, in order."""
        _check_count(n)
        if not isinstance(exclude, tuple) or exclude:
            rated = np.union1d(rated, self.rows("item", Ids.of(exclude)))
        if among is None and ranking is None and len(users) == 1 and n <= LONGEST_SEARCH:
            rows, scores = self.catalogue().best(users, np.array([0, len(rated)]), rated, n)
            return self.scored("item", rows[0], scores[0])

        def score(items: Entries) -> Floats:
            scores = (items.vectors @ users.T).min(axis=1) + (ranking or self.ranking).boosts(
                *items
            )
            return np.where(items.counts > 0, scores, _OUT)

        if among is None:
            return self._highest("item", self.over_all("item", score), rated, n)
        rows = np.setdiff1d(self.rows("item", Ids.of(among)), rated)
        scores = score(self.entries("item", rows))
        top = best_items(scores, scores > _OUT, n)
        return self.scored("item", rows[top], scores[top])

    def similar(self, kind: Kind, name: object, n: int) -> Scored:
        _check_count(n)
        own = self.entries(kind, row := self.row(kind, name))
        taste = own.vectors[0, :-2]

        def cosine(others: Entries) -> Floats:
            tastes = others.vectors[:, :-2]
            squares = np.einsum("ij,ij->i", tastes, tastes) * (taste @ taste)
            cosines = tastes @ taste / np.sqrt(np.maximum(squares, np.finfo(np.float32).tiny))
            return np.where(others.counts > 0, cosines.clip(-1, 1), _OUT)

        return self._highest(kind, self.over_all(kind, cosine), row, n) if own.counts[0] else []

    def most_rated(self, kind: Kind, n: int) -> Scored:
        counts = self.over_all(
            kind, lambda own: np.where(own.counts, own.counts.astype(np.float32), _OUT)
        )
        return self._highest(kind, counts, NO_ROWS, n)

    def _highest(self, kind: Kind, scores: Floats, barred: Int32s, n: int) -> Scored:
        scores[barred[barred < len(scores)]] = _OUT
        top = best_items(scores, scores > _OUT, n).astype(np.int32)
        return self.scored(kind, top, scores[top])

    def scored(self, kind: Kind, rows: Int32s, scores: Floats) -> Scored:
        if len(rows) and rows[-1] == NOBODY:
            rows = rows[rows != NOBODY]
        return list(zip(self.ids(kind, rows), scores.tolist(), strict=False))


def shelf_of(rows: Int32s, items: Entries, ranking: Ranking, users: Floats) -> Shelf:
    """Of those items that have ratings. `users` are some, to tell a typical taste by."""
    typical = float(np.sqrt(np.mean(np.square(users[:1000, :-2]).sum(axis=1)))) or 1.0
    rated = items.counts > 0
    return Shelf.of(rows[rated], items.vectors[rated], ranking.boosts(*items)[rated], typical)


def _check_count(n: int) -> None:
    if n < 0:
        raise InputError(f"n must be 0 or more, not {n}")
