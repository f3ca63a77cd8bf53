"""Scoring a candidate beside the serving model, on ratings that are held out of both."""

from dataclasses import replace

import msgspec
import numpy as np

from foldin.als.sweeps import Fit
from foldin.arrays import Doubles, Floats, Int32s, Int64s
from foldin.events import Events
from foldin.fold.state import State
from foldin.ids import KINDS, Ids, Kind
from foldin.ranking import predicted_ratings
from foldin.recipe import Recipe
from foldin.snapshot import Facts, as_vectors
from foldin.store.reviews import Comparison, Scores
from foldin_batch.rotation import rotated
from foldin_batch.succession import Succession

_NEW_SHARE, _OLD_SHARE = 0.2, 0.05
_FEWEST, _MOST = 30, 20_000
_FEWEST_USERS = 10
_END_OF_TIME = np.iinfo(np.int64).max
_STANDARD_ERRORS = 3.0
_WORSE_ON_NEW, _FAR_WORSE_ON_OLD = 0.01, 0.1
Vectors = dict[Kind, Floats]


class Gate:
    def __init__(self, succession: Succession, recipe: Recipe) -> None:
        self._succession, corpus, serving = succession, succession.corpus, succession.earlier
        random, then = np.random.default_rng(recipe.seed), serving.sides["user"].history
        was_rated = ~np.isnan(then.values)
        unseen = corpus.in_window(recipe.window_days).copy()
        unseen[succession.places[was_rated]] = False
        new = _sample(random, np.flatnonzero(unseen), _NEW_SHARE)
        in_window = then.times >= corpus.window_start(recipe.window_days)
        old = _sample(random, np.flatnonzero(was_rated & in_window), _OLD_SHARE)

        self.held = np.zeros(corpus.by_user.size, np.bool_)
        self.held[new] = self.held[succession.places[old]] = True
        self._new = self._exam(new, corpus.by_user.values[new])
        # With the values they had: new ratings that overwrite the old ones must not excuse them.
        self._old = self._exam(succession.places[old], then.values[old])
        # The serving model forgets the older sample as far as fold-in can make it.
        nothing, last = np.full(len(old), np.nan, np.float32), np.full(len(old), _END_OF_TIME)
        forgetting = replace(self._old, values=nothing, times=last)
        live = succession.folded(succession.changed & ~self.held).with_events(forgetting)
        self._live = _vectors_in(live, self._new)
        self._forgetful = _vectors_in(State.of(serving).with_events(forgetting), self._old)

    def scores(self, fit: Fit) -> Scores:
        fit, scale = rotated(fit, self._succession), self._succession.earlier.facts.accepted_scale
        served = [(self._new, self._live), (self._old, self._forgetful)]
        exams = [(exam, serving, _vectors_of(fit, exam)) for exam, serving in served]

        def errors(exam: Events, users: Vectors, items: Vectors) -> Doubles:
            predicted = predicted_ratings(users["user"], items["item"], scale or (-np.inf, np.inf))
            squares: Doubles = np.square(predicted - exam.values, dtype=np.float64)
            return squares

        new, old = (
            _compare(errors(exam, serving, serving), errors(exam, ours, ours), exam.users.codes)
            for exam, serving, ours in exams
        )
        if old:
            unseen = _error_on_unseen(self._succession.earlier.facts, new)
            old = msgspec.structs.replace(old, serving=max(old.serving, unseen))
        exam, serving, ours = exams[0] if new else exams[1]
        if not (new or old) or serving["user"].shape != ours["user"].shape:
            return Scores(new, old)
        before = max(errors(exam, serving, serving).mean(), 1e-12)
        mixes = errors(exam, serving, ours), errors(exam, ours, serving)
        return Scores(new, old, *(float(mix.mean() / before) ** 0.5 for mix in mixes))

    def _exam(self, places: Int64s, values: Floats) -> Events:
        corpus = self._succession.corpus
        pairs = corpus.by_user
        users = pairs.owners[pairs.starts.searchsorted(places, side="right") - 1]
        ids = Ids(corpus.ids["user"], users), Ids(corpus.ids["item"], pairs.others[places])
        return Events(*ids, values, pairs.times[places], pairs.origins[places])


def objection_to(scores: Scores, rating_deviation: float) -> str | None:
    for found, allowed, which in (
        (scores.new, _WORSE_ON_NEW, "new"),
        (scores.old, _FAR_WORSE_ON_OLD, "older"),
    ):
        if found is None:
            continue
        excess = found.candidate - found.serving
        tolerated = allowed * max(found.serving, rating_deviation / 2)
        if excess > max(tolerated, _STANDARD_ERRORS * found.standard_error):
            return (
                f"its RMSE on {found.ratings:,} held-out {which} ratings is "
                f"{found.candidate:.4g}, and the serving model's is {found.serving:.4g}"
            )
    return None


def _error_on_unseen(facts: Facts, new: Comparison | None) -> float:
    """A model never quite forgets what it was trained on, which would flatter it."""
    if facts.validation_rmse is not None:
        return facts.validation_rmse
    if facts.units.biased:
        return float(facts.noise**0.5 * facts.units.deviation)
    return new.serving if new else facts.rating_deviation


def _sample(random: np.random.Generator, among: Int64s, share: float) -> Int64s:
    size = min(int(len(among) * share), _MOST)
    return np.sort(random.choice(among, size if size >= _FEWEST else 0, replace=False))


def _vectors_in(state: State, exam: Events) -> Vectors:
    rows = {kind: state.directories[kind].find(exam.ids(kind)) for kind in KINDS}
    return {kind: state.sides[kind].states(rows[kind]).vectors for kind in KINDS}


def _vectors_of(fit: Fit, exam: Events) -> Vectors:
    return {
        kind: as_vectors(kind, factors.means[exam.ids(kind).codes], fit.units)
        for kind, factors in zip(KINDS, (fit.users, fit.items), strict=True)
    }


def _compare(serving: Doubles, candidate: Doubles, users: Int32s) -> Comparison | None:
    """From squared errors. One user's errors go together, so the noise is reckoned by user."""
    if (groups := len(np.unique(users))) < _FEWEST_USERS:
        return None
    rmses, differences = (serving.mean() ** 0.5, candidate.mean() ** 0.5), candidate - serving
    by_user = np.bincount(users, differences - differences.mean())
    error = (
        np.linalg.norm(by_user)
        * (groups / (groups - 1)) ** 0.5
        / len(users)
        / max(sum(rmses), 1e-12)
    )
    return Comparison(len(users), float(rmses[0]), float(rmses[1]), float(error))
