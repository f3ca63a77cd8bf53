"""Scoring a candidate beside the serving model, on ratings that are held out of both."""

from functools import partial

import msgspec
import numpy as np

from foldin.als.sweeps import Fit
from foldin.arrays import Bools, Doubles, Floats, Int32s
from foldin.gathering import Part
from foldin.grouping import last_words
from foldin.history import History, overlay
from foldin.ids import Kind
from foldin.located import Located
from foldin.ranking import predicted_ratings
from foldin.recipe import Recipe
from foldin.snapshot import Facts, as_vectors
from foldin.store.reviews import Comparison, Scores
from foldin_batch.rotation import rotated
from foldin_batch.succession import News, Succession

_NEW_SHARE, _OLD_SHARE = 0.2, 0.05
_FEWEST, _MOST = 30, 20_000
_FEWEST_USERS = 10
_END_OF_TIME = np.iinfo(np.int64).max
_STANDARD_ERRORS = 3.0
_WORSE_ON_NEW, _FAR_WORSE_ON_OLD = 0.01, 0.1
Vectors = dict[Kind, Floats]


class Gate:
    def __init__(self, succession: Succession, recipe: Recipe) -> None:
        self._succession, corpus = succession, succession.corpus
        since = corpus.window_start(recipe.window_days)
        new = corpus.sample(partial(_unseen, since), partial(_size, _NEW_SHARE), recipe.seed)
        # With the values they had: new ratings that overwrite the old ones must not excuse them.
        old = corpus.sample(partial(_seen, since), partial(_size, _OLD_SHARE), recipe.seed)
        self.held = Located.joined([new, old])
        # The serving model forgets the older sample as far as fold-in can make it.
        nothing, last = np.full_like(old.values, np.nan), np.full_like(old.times, _END_OF_TIME)
        forgetting = old._replace(values=nothing, times=last)
        self._served = [
            (new, self._vectors(new, partial(_all_but, new, forgetting))),
            (old, self._vectors(old, partial(_own, forgetting))),
        ]

    def scores(self, fit: Fit) -> Scores:
        fit, scale = rotated(fit, self._succession), self._succession.earlier.facts.accepted_scale
        exams = [(exam, serving, _vectors_of(fit, exam)) for exam, serving in self._served]

        def errors(exam: Located, users: Vectors, items: Vectors) -> Doubles:
            predicted = predicted_ratings(users["user"], items["item"], scale or (-np.inf, np.inf))
            squares: Doubles = np.square(predicted - exam.values, dtype=np.float64)
            return squares

        new, old = (
            _compare(errors(exam, serving, serving), errors(exam, ours, ours), exam.owners)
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

    def _vectors(self, exam: Located, news: News) -> Vectors:
        return {
            kind: self._succession.folded(kind, rows, news).vectors for kind, rows in _ids(exam)
        }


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
    if facts.unseen_rmse is not None:
        return facts.unseen_rmse
    return new.serving if new else facts.rating_deviation


def _unseen(since: int, part: Part) -> tuple[History, Bools]:
    return part.pairs, part.pairs.rated_since(since) & np.isnan(part.since_earlier()[1])


def _seen(since: int, part: Part) -> tuple[History, Bools]:
    return part.earlier, part.earlier.rated_since(since) & part.remembered()


def _size(share: float, among: int) -> int:
    size = min(int(among * share), _MOST)
    return size if size >= _FEWEST else 0


def _own(events: Located, part: Part) -> History:
    return last_words(*events.take(np.isin(events.owners, part.pairs.owners)))


def _all_but(held: Located, forgetting: Located, part: Part) -> History:
    changed, _ = part.since_earlier()
    changed[part.places(held)] = False
    return overlay(part.pairs.where(changed), _own(forgetting, part), part.pairs.owners)


def _ids(exam: Located) -> list[tuple[Kind, Int32s]]:
    return [("user", exam.owners), ("item", exam.others)]


def _vectors_of(fit: Fit, exam: Located) -> Vectors:
    return {
        kind: as_vectors(kind, factors.means[rows], fit.units)
        for (kind, rows), factors in zip(_ids(exam), (fit.users, fit.items), strict=True)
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
