"""Compiling fold-in's code, or loading it, before the first event needs it."""

import numpy as np

from foldin.drift.scoring import Scorer
from foldin.events import FOLD_IN_START
from foldin.fold.solving import long_history
from foldin.fold.state import State
from foldin.history import NO_HISTORY
from foldin.ids import KINDS
from foldin.ratings import Ratings
from foldin.recipe import Recipe
from foldin.snapshot import Facts, Side, Snapshot
from foldin.solver.problem import Factors, Prior, Units


def warm_up() -> None:
    """Fold a short and a long history into an empty snapshot, and score them."""
    average = np.zeros((1, 2), np.float32)
    factors = Factors(average, average, Prior(np.zeros(2), np.eye(2)))
    side = Side([], np.zeros(1, np.int32), factors, NO_HISTORY)
    facts = Facts(Recipe(rank=1), Units(0.0, 1.0, True), 1.0, (0, 1), 1.0, 0, 0, 0, 0, None)
    users = [0] + [1] * long_history(1)
    events = Ratings(users, range(len(users)), np.zeros(len(users))).stamped(FOLD_IN_START)
    state = State.of(Snapshot(facts, dict.fromkeys(KINDS, side)))
    after, step = state.apply("user", events)
    if step:
        Scorer(0, state.snapshot).scored(state, {"user": step})
        after.vectors("user", step.events.owners)
