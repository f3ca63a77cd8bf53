"""The Python interface: train or load a model, fold ratings in, predict and recommend."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from foldin.arrays import Floats, Int32s
from foldin.compiled import in_parallel, thread_count
from foldin.errors import InputError
from foldin.events import FOLD_IN_START, Events
from foldin.fold.state import State
from foldin.fold.table import FoldedTable
from foldin.history import starts_of
from foldin.ids import Ids
from foldin.places import Location
from foldin.queries import Scored
from foldin.ratings import Ratings
from foldin.recipe import Recipe
from foldin.scale import check_scale
from foldin.store import Store
from foldin.times import as_time, now
from foldin.training import snapshot_of

_USERS_AT_ONCE = 4096


class Model:
    """A snapshot and the ratings folded in since. It never changes, so threads can share it."""

    def __init__(self, state: State, folded: int = 0, before: FoldedTable | None = None) -> None:
        self._table, self._folded = FoldedTable(state, before), folded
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
        return self._with(ratings.stamped(FOLD_IN_START + self._folded, now()))

    def forget(self, users: Iterable[object], until: object = None) -> "Model":
        """A new model without these users' ratings up to a time, by default now, for good."""
        time = now() if until is None else as_time(until)
        return self._with(Events.forgetting(dict.fromkeys(Ids.of(users), time)))

    def predict(self, users: Iterable[object], items: Iterable[object]) -> Floats:
        """The rating of each pair, within the rating range. An unknown id counts as the average."""
        return self._table.predict(users, items)

    def recommend(
        self,
        user: object,
        n: int = 10,
        *,
        exclude: Iterable[object] = (),
        among: Iterable[object] | None = None,
        popularity: float | None = None,
    ) -> Scored:
        """The `n` best items that the user has not rated, each with its score.

        Less `popularity` gives less-known items; at 0 the score is the predicted rating.
        """
        ranking = None if popularity is None else self._facts.ranking(popularity)
        vector, rated = self._table.user_named(user)
        return self._table.best(vector, n, rated, exclude, among, ranking)

    def recommend_each(self, users: Iterable[object], n: int = 10) -> Iterator[Scored]:
        """The same for many users, in their order and on all cores."""
        table, catalogue = self._table, self._table.catalogue()
        if n < 0:
            raise InputError(f"n must be 0 or more, not {n}")
        n, every = min(n, len(table.state.directories["item"])), table.rows("user", Ids.of(users))

        def search(rows: Int32s) -> tuple[Int32s, Floats]:
            history = table.ratings_of(rows)
            rated = ~np.isnan(history.values)
            barred = starts_of(history.count_each(rated)), history.others[rated]
            return catalogue.best(table.entries("user", rows).vectors, *barred, n)

        for start in range(0, len(every), _USERS_AT_ONCE):
            shares = np.array_split(every[start : start + _USERS_AT_ONCE], thread_count())
            for found in in_parallel(search, shares):
                yield from (table.scored("item", *own) for own in zip(*found, strict=True))

    def similar_items(self, item: object, n: int = 10) -> Scored:
        """By the cosine of their factors. An item without ratings has none."""
        return self._table.similar("item", item, n)

    def similar_users(self, user: object, n: int = 10) -> Scored:
        return self._table.similar("user", user, n)

    def __repr__(self) -> str:
        trained = f"trained on {self._facts.ratings:,} ratings"
        return f"<Model of rank {self.rank}, {trained}, {self._folded:,} folded in>"

    def _with(self, events: Events) -> "Model":
        # A fresh state, so that a long-lived model does not collect its descendants' new ids.
        state = self._table.state if self._folded else State.of(self._table.state.snapshot)
        folded = self._folded + len(events) + len(events.forgets)
        return Model(state.with_events(events), folded, self._table)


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
