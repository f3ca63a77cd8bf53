"""The Python interface: train or load a model, fold ratings in, predict and recommend."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from foldin.arrays import Floats
from foldin.errors import InputError
from foldin.events import FOLD_IN_START
from foldin.fold.layers import States
from foldin.fold.state import State
from foldin.ids import Ids, as_id
from foldin.places import Location
from foldin.ranking import best_items, predicted_ratings
from foldin.ratings import Ratings
from foldin.recipe import Recipe
from foldin.scale import check_scale
from foldin.store import Store
from foldin.times import now
from foldin.training import snapshot_of

_PAIRS_AT_ONCE = 8192


class Model:
    """A snapshot and the ratings folded in since. It never changes, so threads can share it."""

    def __init__(self, state: State, folded: int = 0) -> None:
        self._state, self._folded = state, folded
        self._facts = state.snapshot.facts

    @property
    def rank(self) -> int:
        return self._facts.recipe.rank

    @property
    def rating_range(self) -> tuple[float, float]:
        return self._facts.rating_range

    def fold_in(self, ratings: Ratings) -> "Model":
        """A new model with these ratings and deletes applied, as the stream would apply them."""
        _require_ratings(ratings)
        check_scale(ratings.values, self._facts.accepted_scale)
        events = ratings.stamped(FOLD_IN_START + self._folded, assumed_time=now())
        # A fresh state, so that a long-lived model does not collect its descendants' new ids.
        state = self._state if self._folded else State.of(self._state.snapshot)
        return Model(state.with_events(events), self._folded + len(events))

    def predict(self, users: Iterable[object], items: Iterable[object]) -> Floats:
        """The rating of each pair, within the rating range. An unknown id counts as the average."""
        directories, sides = self._state.directories, self._state.sides
        user_rows = directories["user"].find(Ids.of(users))
        item_rows = directories["item"].find(Ids.of(items))
        if len(user_rows) != len(item_rows):
            raise InputError(f"there are {len(user_rows)} users but {len(item_rows)} items")
        predicted = np.empty(len(user_rows), np.float32)
        for start in range(0, len(predicted), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            user, item = (
                sides["user"].states(user_rows[part]),
                sides["item"].states(item_rows[part]),
            )
            predicted[part] = predicted_ratings(user.vectors, item.vectors, self.rating_range)
        return predicted

    def recommend(
        self, user: object, n: int = 10, *, popularity: float | None = None
    ) -> list[tuple[str, float]]:
        """The `n` best items that the user has not rated, each with its score.

        Less `popularity` gives less-known items; at 0 the score is the predicted rating.
        """
        if n < 0:
            raise InputError(f"n must be 0 or more, not {n}")
        row = self._state.directories["user"].find(Ids.listed([as_id(user)]))
        allowed = self._items.counts > 0
        allowed[self._state.rated_by(row[0])] = False
        scores = self._items.vectors @ self._state.sides["user"].states(row).vectors[0]
        scores += self._default_boosts if popularity is None else self._boosts(popularity)
        rows = best_items(scores, allowed, n)
        items = self._state.directories["item"].ids(rows)
        return list(zip(items, scores[rows].tolist(), strict=True))

    @cached_property
    def _items(self) -> States:
        return self._state.sides["item"].states(self._state.all_rows("item"))

    @cached_property
    def _default_boosts(self) -> Floats:
        return self._boosts(None)

    def _boosts(self, popularity: float | None) -> Floats:
        return self._facts.ranking(popularity).boosts(self._items.vectors, self._items.counts)

    def __repr__(self) -> str:
        trained = f"trained on {self._facts.ratings:,} ratings"
        return f"<Model of rank {self.rank}, {trained}, {self._folded:,} folded in>"


def train(
    ratings: Ratings, rank: int = 32, sweeps: int | None = None, seed: int = 0, **settings: Any
) -> Model:
    """Factorize ratings by alternating least squares.

    Args:
        rank: Factors for each user and item, from 1 to 256.
        sweeps: Passes over both sides. None sweeps until held-out ratings stop improving.
        settings: `plain`, `regularization`, `settled_after`, `recency`, `window_days`,
            `popularity` and `scale`, as in docs/configuration.md.
    """
    _require_ratings(ratings)
    recipe = Recipe().changed(rank=rank, sweeps=sweeps, seed=seed, **settings)
    return Model(State.of(snapshot_of(ratings, recipe)))


def load(store: Location) -> Model:
    """The current snapshot of a store."""
    return Model(State.of(Store(store).open()))


def _require_ratings(ratings: object) -> None:
    if not isinstance(ratings, Ratings):
        raise InputError(f"expected foldin.Ratings, not {type(ratings).__name__}")
