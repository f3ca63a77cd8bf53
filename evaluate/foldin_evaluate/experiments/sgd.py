"""The paper's Figure 3: least squares beside stochastic gradient descent, for new users."""

import numpy as np

from foldin.arrays import Floats, Int32s
from foldin.compiled import compiled
from foldin.fold.state import State
from foldin.ids import Ids
from foldin.ranking import predicted_ratings
from foldin_evaluate.experiments.arrivals import TOO_FEW, one_sided
from foldin_evaluate.results import Cell, Section, Table
from foldin_evaluate.study import KNOWN_PER_ID, Arrivals, Report, Study, mean_rmse

TITLE = "Least squares beside SGD"
_EPOCHS = 100
_RATES = 0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1
_RANKS = 2, 5, 10, 20, 50
_KNOWN = 1, 2, 5, 10, 15
_METHODS = ["One-sided LS", "One-sided SGD", "Two-sided SGD"]


@compiled
def descend(
    users: Floats,
    items: Floats,
    pairs: tuple[Int32s, Int32s, Floats],
    regularization: float,
    rates: tuple[float, float],
    epochs: int,
) -> None:
    """Descend, in place, the loss that least squares solves. An item rate of 0 is one-sided."""
    user_rows, item_rows, values = pairs
    decays = regularization / np.maximum(np.bincount(user_rows), 1)
    for _ in range(epochs):
        for at in range(len(values)):
            user, item, error = users[user_rows[at]], items[item_rows[at]], values[at]
            for column in range(len(user)):
                error -= user[column] * item[column]
            for column in range(len(user)):
                step = error * item[column] - decays[user_rows[at]] * user[column]
                item[column] += rates[1] * error * user[column]
                user[column] += rates[0] * step


def run(study: Study, report: Report) -> Section:
    if (arrivals := study.arrivals("user")) is None:
        return Section(TITLE, TOO_FEW)
    state = study.state(arrivals.old, **study.plain)

    def errors(state: State, arrivals: Arrivals, one: float, two: float) -> list[Cell]:
        held = arrivals.held
        exact = one_sided(state, "user", arrivals.known).predict(held.users, held.items)
        descended = (_sgd_error(study, state, arrivals, *pair) for pair in ((one, 0.0), (two, two)))
        return [mean_rmse(exact, held, "user"), *descended]

    report("learning rates")
    by_rate = {rate: errors(state, arrivals, rate, rate) for rate in _RATES}
    rates = [min(_RATES, key=lambda rate: by_rate[rate][sides] or np.inf) for sides in (1, 2)]
    (exact, best, _), (_, _, two_sided) = (by_rate[rate] for rate in rates)
    by_item_rate: list[list[Cell]] = [
        [items, best, _sgd_error(study, state, arrivals, rates[0], items)] for items in _RATES
    ]
    report("ranks")
    states = ((rank, study.state(arrivals.old, **study.plain, rank=rank)) for rank in _RANKS)
    by_rank = [[rank, *errors(trained, arrivals, *rates)] for rank, trained in states]
    report("known ratings")
    splits = ((known, study.arrivals("user", known)) for known in _KNOWN)
    by_known = [[known, *errors(state, split, *rates)] for known, split in splits if split]

    rate_rows = [[rate, *row] for rate, row in by_rate.items()]
    return Section(
        TITLE,
        f"Least squares reaches an RMSE of {exact:.4f} with no learning rate to choose. One-sided "
        f"SGD reaches {best or np.nan:.4f} at the best of {len(_RATES)} rates, and two-sided SGD "
        f"{two_sided or np.nan:.4f}.",
        f"The plain model and the new users of the first experiment, with {KNOWN_PER_ID} known "
        f"ratings unless varied. SGD makes {_EPOCHS} passes from small random vectors; two-sided "
        f"SGD also moves the items. The best rates, {rates[0]:g} and {rates[1]:g}, are chosen on "
        "the test ratings. A blank is a run that diverged.",
        [
            Table("Figure 3a: by rank", ["Rank", *_METHODS], by_rank, plot="log x"),
            Table(
                "Figure 3b: by the items' rate",
                ["Item rate", *_METHODS[1:]],
                by_item_rate,
                plot="log x",
            ),
            Table(
                "Figure 3c: by known ratings", ["Known ratings", *_METHODS], by_known, plot="linear"
            ),
            Table("By the rate of both sides", ["Rate", *_METHODS], rate_rows, plot="log x"),
        ],
    )


def _sgd_error(
    study: Study, state: State, arrivals: Arrivals, user_rate: float, item_rate: float
) -> float | None:
    _, known, held = arrivals
    random, facts = study.random(), state.snapshot.facts
    known = known[random.permutation(len(known))]

    def rows(users: Ids, items: Ids) -> tuple[Int32s, Int32s]:
        item_rows = state.sides["item"].base_rows(state.directories["item"].find(items))
        return state.directories["user"].enter(users), item_rows

    pairs = (*rows(known.users, known.items), known.values)
    items = state.snapshot.vectors["item"][:, :-2].copy()
    users = random.normal(0, 0.01, (pairs[0].max() + 1, items.shape[1])).astype(np.float32)
    descend(
        users, items, pairs, facts.recipe.regularization or 0.0, (user_rate, item_rate), _EPOCHS
    )
    if not (np.isfinite(users).all() and np.isfinite(items).all()):
        return None
    user_rows, item_rows = rows(held.users, held.items)
    predicted = predicted_ratings(users[user_rows], items[item_rows], facts.rating_range)
    return mean_rmse(predicted, held, "user")
