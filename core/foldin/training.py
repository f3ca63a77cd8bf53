"""From ratings to a fit, and from a fit to a snapshot."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foldin.als.loop import OnSweep, Progress, factorize
from foldin.als.matrix import Engine, local_engine
from foldin.als.sweeps import Fit, with_absent_folded_in
from foldin.arrays import Bools
from foldin.corpus import Corpus
from foldin.errors import InputError
from foldin.events import FILE_START
from foldin.history import last_words
from foldin.ratings import Ratings
from foldin.recipe import Recipe
from foldin.scale import check_scale, plausible_scale
from foldin.snapshot import Facts, Side, Snapshot, is_settled


class Trial(NamedTuple):
    """`judge` sees a fit that lacks the held ratings. Unless it raises, they are then included."""

    held: Bools
    judge: Callable[[Fit], object]


def snapshot_of(ratings: Ratings, recipe: Recipe) -> Snapshot:
    check_scale(ratings.values, recipe.scale or plausible_scale(ratings.values))
    corpus = Corpus.of(ratings.stamped(FILE_START))
    return as_snapshot(corpus, *fit_corpus(corpus, recipe), recipe, len(ratings))


def fit_corpus(
    corpus: Corpus,
    recipe: Recipe,
    engine: Engine = local_engine,
    on_sweep: OnSweep = lambda _: None,
    trial: Trial | None = None,
) -> tuple[Fit, Progress]:
    if not corpus.rated.any():
        raise InputError("there are no ratings to train on")
    wanted = corpus.in_window(recipe.window_days)
    matrix = corpus.matrix(wanted)
    held = (np.flatnonzero(trial.held[wanted]), trial.judge) if trial else None
    fit, progress = factorize(matrix, recipe, engine, on_sweep, held)
    if recipe.window_days:
        fit = with_absent_folded_in(fit, matrix, corpus.matrix(corpus.rated), engine)
    return fit, progress


def as_snapshot(
    corpus: Corpus, fit: Fit, progress: Progress, recipe: Recipe, file_rows: int
) -> Snapshot:
    by_user, (user_ids, item_ids) = corpus.by_user, corpus.ids.values()
    rated = by_user.where(corpus.rated)
    user_counts = np.append(by_user.count_each(corpus.rated), 0).astype(np.int32)
    item_counts = np.bincount(rated.others, minlength=len(item_ids) + 1).astype(np.int32)
    unsettled = by_user.where(~is_settled(item_counts, recipe)[by_user.others])
    by_item = last_words(unsettled.others, unsettled.owner_of_each(), *unsettled[3:])
    values = rated.values
    facts = Facts(
        recipe=recipe,
        units=fit.units,
        noise=fit.noise,
        # By way of text, so that a float32 0.1 is recorded as 0.1.
        rating_range=recipe.scale or (float(str(values.min())), float(str(values.max()))),
        rating_deviation=float(values.std(dtype=np.float64)) or 1.0,
        ratings=len(values),
        newest_time=corpus.newest_time,
        file_rows=file_rows,
        sweeps=progress.sweeps,
        validation_rmse=progress.validation_rmse,
    )
    users = Side(user_ids, user_counts, fit.users, by_user)
    return Snapshot(facts, {"user": users, "item": Side(item_ids, item_counts, fit.items, by_item)})
