"""The paper's Table III: five ways to give a new user or item a vector."""

from typing import Any

import numpy as np

from foldin.arrays import Floats
from foldin.events import FOLD_IN_START
from foldin.fold.state import State
from foldin.ids import KINDS, OTHER, Ids, Kind
from foldin.model import Model
from foldin.ranking import predicted_ratings
from foldin.ratings import Ratings
from foldin.sharding import numbered
from foldin_evaluate.results import Cell, Section, Table
from foldin_evaluate.study import FEWEST_PER_ID, KNOWN_PER_ID, Arrivals, Report, Study, mean_rmse

TITLE = "Fold-in beside learning from scratch"
TOO_FEW = f"Not run: fewer than 10 users have {FEWEST_PER_ID} ratings."
METHODS = (
    "Random initialisation",
    "Random sampling",
    "Learning from scratch",
    "One-sided LS",
    "fold_in",
)
DRAWS = 3


def run(study: Study, report: Report) -> Section:
    columns: dict[str, list[float]] = {}
    gaps = []
    for kind in KINDS:
        for name, changes in (("plain", study.plain), ("default", {})):
            report(f"new {kind}s, {name} model")
            if errors := mean_errors(study, kind, changes):
                columns[f"New {kind}s, {name}"] = list(errors.values())
        if errors:
            gaps.append(
                f"{errors['fold_in'] / errors['Learning from scratch'] - 1:+.2%} for new {kind}s"
            )
    if not columns:
        return Section(TITLE, TOO_FEW)
    rows: list[list[Cell]] = [list(row) for row in zip(METHODS, *columns.values(), strict=True)]
    regularization = study.recipe.changed(**study.plain).regularization
    return Section(
        TITLE,
        f"Against training again from scratch, fold-in changes the error by {' and '.join(gaps)}.",
        f"Users or items with fewer than {FEWEST_PER_ID} ratings are left out. A fifth of the "
        f"others are new: {KNOWN_PER_ID} ratings of each are known and the rest are predicted. "
        f"RMSE is averaged over the new ids and {DRAWS} draws. One-sided LS solves only the new "
        "side; fold_in also re-solves the other, as the stream does. Plain is the paper's model, "
        f"with λ = {regularization:g}.",
        [Table("Table III of the paper", ["Method", *columns], rows)],
    )


def mean_errors(study: Study, kind: Kind, changes: dict[str, Any]) -> dict[str, float] | None:
    draws = []
    for draw in range(DRAWS):
        if (arrivals := study.arrivals(kind, draw=draw)) is None:
            return None
        predictions = _predictions(study, kind, arrivals, changes)
        draws.append([mean_rmse(predicted, arrivals.held, kind) for predicted in predictions])
    return dict(zip(METHODS, np.mean(draws, axis=0).tolist(), strict=True))


def one_sided(state: State, kind: Kind, known: Ratings) -> Model:
    return Model(state.apply(kind, known.stamped(FOLD_IN_START))[0], len(known))


def trained_vectors(state: State, kind: Kind, ids: Ids) -> Floats:
    return state.snapshot.vectors[kind][
        state.sides[kind].base_rows(state.directories[kind].find(ids))
    ]


def _predictions(
    study: Study, kind: Kind, arrivals: Arrivals, changes: dict[str, Any]
) -> list[Floats]:
    old, known, held = arrivals
    state, random = study.state(old, **changes), study.random()
    ids = {"user": held.users, "item": held.items}
    new_ids, new_codes = numbered(ids[kind])
    counterparts = trained_vectors(state, OTHER[kind], ids[OTHER[kind]])

    existing = state.snapshot.vectors[kind][:-1]
    sampled = existing[random.integers(0, len(existing), len(new_ids))]
    noise = np.tile(state.snapshot.vectors[kind][-1], (len(new_ids), 1))
    noise[:, :-2] = random.normal(0, np.sqrt(np.mean(existing[:, :-2] ** 2)), noise[:, :-2].shape)
    rating_range = state.snapshot.facts.rating_range
    guesses = [
        predicted_ratings(v[new_codes], counterparts, rating_range) for v in (noise, sampled)
    ]

    scratch = study.train(Ratings.joined([old, known]), **changes)
    models = scratch, one_sided(state, kind, known), Model(state).fold_in(known)
    return guesses + [model.predict(held.users, held.items) for model in models]
