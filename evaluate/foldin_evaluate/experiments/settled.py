"""The paper's Figure 5: how many ratings an item needs before its vector may be left alone."""

from itertools import pairwise

import numpy as np

from foldin.model import Model
from foldin.ratings import Ratings
from foldin_evaluate.experiments.arrivals import one_sided
from foldin_evaluate.results import Cell, Section, Table
from foldin_evaluate.study import Report, Study

TITLE = "When an item is settled"
_EDGES = 1, 3, 6, 12, 25, 45, 90, 180, 360, 720, 1500, 3000, 10_000
_FEWEST_TEST_RATINGS = 100
_TOLERATED_LOSS = 0.001


def run(study: Study, report: Report) -> Section:
    old, new, held = study.split(0.65, 0.15)
    report("training")
    state = study.state(old, settled_after=None, recency=False)
    rows = state.sides["item"].base_rows(state.directories["item"].find(held.items))
    counts = state.snapshot.sides["item"].counts[rows]
    models = (
        one_sided(state, "user", new),
        Model(state).fold_in(new),
        study.train(Ratings.joined([old, new])),
    )
    kept, folded, retrained = (
        np.square(model.predict(held.users, held.items) - held.values, dtype=np.float64)
        for model in models
    )

    groups = {low: (counts >= low) & (counts < high) for low, high in pairwise((*_EDGES, np.inf))}
    # Only a bound that has held-out ratings just above it can be advised.
    edges = [edge for edge in _EDGES if groups[edge].sum() >= _FEWEST_TEST_RATINGS]
    bins = [groups[edge] for edge in edges]
    if not bins:
        return Section(TITLE, "Not run: too few held-out ratings are of known items.")
    sizes = np.array([np.median(counts[members]) for members in bins])
    kept_gaps, folded_gaps = (
        np.array([np.sqrt(squares[m].mean()) - np.sqrt(retrained[m].mean()) for m in bins])
        for squares in (kept, folded)
    )
    shape = sizes**-0.5 * (kept_gaps @ sizes**-0.5) / np.sum(1 / sizes)
    columns = sizes.round().astype(int), kept_gaps, folded_gaps, shape
    table: list[list[Cell]] = [
        list(row) for row in zip(*(c.tolist() for c in columns), strict=True)
    ]

    def loss(edge: int) -> float:
        """Of overall RMSE, if the items with this many ratings are not folded in."""
        return float(np.sqrt(np.where(counts >= edge, kept, folded).mean() / folded.mean()) - 1)

    supported = 0
    for edge in reversed(edges):
        if loss(edge) > _TOLERATED_LOSS:
            break
        supported = edge
    finding = (
        f"Leaving alone the items with {supported:,} or more ratings changes RMSE by "
        f"{loss(supported):+.2%}. At 90, the default, the change is {loss(90):+.2%}."
        if supported
        else f"Even the most rated items gain from fold-in. Settling at 90 costs {loss(90):+.2%}."
    )
    headers = ["Item's ratings", "Item left alone", "Item folded in", "Theorem 4.2: c/√m"]
    return Section(
        TITLE,
        finding,
        "A random 65% of the ratings are trained on, 15% arrive later, and 20% are predicted. "
        "Items are grouped by their ratings in training, and each group stands at its median. "
        f"The setting is the lowest bound that costs at most {_TOLERATED_LOSS:.1%} of RMSE. The "
        "constant c is fitted.",
        [
            Table(
                "Figure 5: RMSE above that of retraining",
                headers,
                table,
                "RMSE gap",
                "+.4f",
                "log x",
            )
        ],
        f"[model]\nsettled_after = {supported}",
    )
