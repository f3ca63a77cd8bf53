"""From ratings to a fit, and from a fit to a snapshot."""

from dataclasses import replace
from functools import partial

import numpy as np

from foldin.als.loop import OnSweep, Progress, Trial, factorize
from foldin.als.matrix import Half, halves
from foldin.als.sweeps import Fit, with_absent_folded_in
from foldin.corpus import Corpus, rated_since
from foldin.drift.reference import Reference
from foldin.errors import InputError
from foldin.events import FILE_START, Events
from foldin.gathering import Part
from foldin.history import NO_HISTORY, History
from foldin.ids import KINDS, Kind
from foldin.located import NOTHING
from foldin.parts import LOCAL, Parts
from foldin.ratings import Ratings
from foldin.recipe import Recipe
from foldin.scale import check_scale, plausible_scale
from foldin.snapshot import Facts, Side, Snapshot, is_settled
from foldin.solver.problem import Units
from foldin.times import NO_TIME

_HELD_OUT_SHARE = 0.05
_LEAST_HELD_OUT, _MOST_HELD_OUT = 50, 100_000


def snapshot_of(ratings: Ratings, recipe: Recipe) -> Snapshot:
    """Trained in this process, and with its ratings."""
    check_scale(ratings.values, recipe.scale or plausible_scale(ratings.values))
    # All that comes later has a greater origin than any row, so the rows can share one.
    origins = np.broadcast_to(np.int64(FILE_START), len(ratings))
    events = Events(ratings.users, ratings.items, ratings.values, ratings.times, origins)
    corpus = Corpus.of(LOCAL.holding(events), len(ratings))
    bare = as_snapshot(corpus, *fit_corpus(corpus, recipe), recipe, len(ratings))
    sides = {
        kind: replace(bare.sides[kind], history=parts.run(_written_out)[0])
        for kind, parts in histories(corpus, recipe).items()
    }
    return Snapshot(bare.facts, sides)


def fit_corpus(
    corpus: Corpus, recipe: Recipe, on_sweep: OnSweep = id, trial: Trial | None = None
) -> tuple[Fit, Progress]:
    if not corpus.tally.size:
        raise InputError("there are no ratings to train on")
    since, units = corpus.window_start(recipe.window_days), Units(0.0, 1.0, biased=False)
    if not recipe.plain:
        tally = corpus.tally_since(since)
        units = Units(tally.mean, tally.deviation, biased=True)
    if trial:
        trial = trial._replace(held=corpus.ratings_of(trial.held, since))
    elif recipe.sweeps:
        trial = Trial(NOTHING)
    else:
        trial = Trial(corpus.sample(partial(rated_since, since), _validation_size, recipe.seed))
    both = halves_of(corpus, recipe.rank, since)
    fit, progress = factorize(*both, recipe, units, trial, on_sweep)
    for half in both:
        half.blocks.release()
    if recipe.window_days:
        fit = with_absent_folded_in(fit, both, halves_of(corpus, recipe.rank))
    return fit, progress


def halves_of(corpus: Corpus, rank: int, since: int = NO_TIME) -> tuple[Half, Half]:
    return halves(corpus.matrix(since), corpus.counts["item"], rank)


def as_snapshot(
    corpus: Corpus, fit: Fit, progress: Progress, recipe: Recipe, file_rows: int
) -> Snapshot:
    """Without its ratings, which stay with the engine."""
    (low, high), counts = corpus.tally.extremes, corpus.counts["item"]
    settled = is_settled(counts, recipe)
    facts = Facts(
        recipe=recipe,
        units=fit.units,
        noise=fit.noise,
        # By way of text, so that a float32 0.1 is recorded as 0.1.
        rating_range=recipe.scale or (float(str(low)), float(str(high))),
        rating_deviation=corpus.tally.deviation,
        ratings=corpus.tally.size,
        newest_time=corpus.newest_time,
        file_rows=file_rows,
        sweeps=progress.sweeps,
        validation_rmse=progress.validation_rmse,
        doubt=fit.doubt(corpus.counts["user"], counts),
        reference=Reference.of(corpus.tally.sample, counts, settled, progress.errors),
    )
    sides = {
        kind: Side(corpus.ids[kind], np.pad(corpus.counts[kind], (0, 1)), factors, NO_HISTORY)
        for kind, factors in zip(KINDS, (fit.users, fit.items), strict=True)
    }
    return Snapshot(facts, sides, corpus.forgotten)


def histories(corpus: Corpus, recipe: Recipe) -> dict[Kind, Parts[History]]:
    """The ratings as a snapshot keeps them."""
    unsettled = ~is_settled(corpus.counts["item"], recipe)
    return {"user": corpus.parts.map(_pairs), "item": corpus.item_histories(unsettled)}


def _pairs(_: int, part: Part) -> History:
    return part.to_store


def _written_out(history: History) -> History:
    """The origins are zeros, which take no memory while they are only read."""
    times, origins = np.ascontiguousarray(history.times), np.zeros(history.size, np.int64)
    return history._replace(times=times, origins=origins)


def _validation_size(ratings: int) -> int:
    size = min(int(ratings * _HELD_OUT_SHARE), _MOST_HELD_OUT)
    return size if size >= _LEAST_HELD_OUT else 0
