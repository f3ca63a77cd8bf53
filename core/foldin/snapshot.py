"""A trained model together with every rating that it was trained on."""

from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np

from foldin.arrays import Bools, Floats, Int32s
from foldin.compiled import compiled
from foldin.drift.reference import Reference
from foldin.events import Events
from foldin.forgetting import NOBODY, Forgotten
from foldin.history import NO_HISTORY, History
from foldin.ids import KINDS, OTHER, Kind
from foldin.index import Index
from foldin.packed import packed
from foldin.ranking import Ranking
from foldin.recipe import Recipe
from foldin.solver.problem import Factors, Problem, Units, counterparts


class Facts(msgspec.Struct, frozen=True):
    """All of a snapshot that is not per user or per item."""

    recipe: Recipe
    units: Units
    noise: float
    rating_range: tuple[float, float]
    rating_deviation: float
    ratings: int
    newest_time: int
    file_rows: int  # rows read from files so far; the next file's stamps go on from here
    sweeps: int
    validation_rmse: float | None
    doubt: float = 0.0  # what unsure factors add to the noise
    reference: Reference = Reference()

    @property
    def unseen_rmse(self) -> float | None:
        """On held-out ratings or, if none were held out, as the model expects it."""
        if self.validation_rmse is None and self.units.biased:
            return float((self.noise + self.doubt) ** 0.5 * self.units.deviation)
        return self.validation_rmse

    def ranking(self, popularity: float | None = None) -> Ranking:
        recipe = self.recipe if popularity is None else self.recipe.changed(popularity=popularity)
        return Ranking.of(recipe.popularity, self.rating_deviation)

    @property
    def accepted_scale(self) -> tuple[float, float] | None:
        """The ratings that may be folded in. Constant ratings say nothing of their scale."""
        low, high = self.rating_range
        margin = (high - low) / 2
        return self.recipe.scale or ((low - margin, high + margin) if margin else None)


@dataclass(frozen=True)
class Side:
    """The users or the items, in hash order. Arrays have one more row: the average entity."""

    ids: list[str]
    counts: Int32s
    factors: Factors
    history: History  # of the items, only those that are not settled

    @cached_property
    def index(self) -> Index:
        return Index.of(packed(self.ids))


@dataclass(frozen=True)
class Snapshot:
    facts: Facts
    sides: dict[Kind, Side]
    forgotten: Forgotten = NOBODY

    @cached_property
    def vectors(self) -> dict[Kind, Floats]:
        return {
            kind: as_vectors(kind, self.sides[kind].factors.means, self.facts.units)
            for kind in KINDS
        }

    @cached_property
    def problems(self) -> dict[Kind, Problem]:
        """What each side solves against: the other side, as trained."""
        problems = {}
        for kind in KINDS:
            own, other = self.sides[kind].factors, self.sides[OTHER[kind]].factors
            fixed = counterparts(other.means, other.variances, self.facts.units)
            problems[kind] = Problem.of(fixed, own.prior, self.facts.noise)
        return problems

    @cached_property
    def unsettled(self) -> Bools:
        """For each item, and last for a new one."""
        return ~is_settled(self.sides["item"].counts, self.facts.recipe)

    def excerpt(self, rows: dict[Kind, Int32s]) -> "Snapshot":
        """Only those of these rows that it has, and none of their ratings."""

        def cut(side: Side, wanted: Int32s) -> Side:
            known = wanted[wanted < len(side.ids)]
            ids, counts = (
                [side.ids[row] for row in known.tolist()],
                side.counts[np.append(known, -1)],
            )
            return Side(ids, counts, side.factors.only(known), NO_HISTORY)

        return Snapshot(self.facts, {kind: cut(self.sides[kind], rows[kind]) for kind in KINDS})

    def events(self) -> Events:
        """Every rating and delete mark."""
        users, items = self.sides["user"], self.sides["item"]
        return users.history.as_events(users.ids, items.ids)


def as_vectors(kind: Kind, means: Floats, units: Units) -> Floats:
    """Fold in the mean and the biases, so that a plain dot product is the predicted rating."""
    return vectors_from(kind == "user", means, units.mean, units.deviation)


@compiled
def vectors_from(of_users: bool, means: Floats, mean: float, deviation: float) -> Floats:
    rank, root = means.shape[1] - 1, np.float32(deviation**0.5)
    vectors = np.empty((len(means), rank + 2), np.float32)
    for row in range(len(means)):
        for column in range(rank):
            vectors[row, column] = means[row, column] * root
        bias = deviation * means[row, rank]
        vectors[row, rank], vectors[row, rank + 1] = (mean + bias, 1.0) if of_users else (1.0, bias)
    return vectors


def as_means(kind: Kind, vectors: Floats, units: Units) -> Floats:
    """The reverse."""
    biases = vectors[:, -2] - units.mean if kind == "user" else vectors[:, -1]
    return np.column_stack([vectors[:, :-2] / units.deviation**0.5, biases / units.deviation])


def is_settled(item_counts: Int32s, recipe: Recipe) -> Bools:
    """Items with so many ratings that a few more would hardly move them."""
    return item_counts >= (recipe.settled_after or np.inf)
