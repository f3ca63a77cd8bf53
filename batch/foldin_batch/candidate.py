"""Training a successor: cold, through the gate, and turned to match the serving model."""

from functools import partial
from typing import NamedTuple

from foldin.als.loop import OnSweep, Progress, Trial
from foldin.als.sweeps import Fit
from foldin.arrays import Bools
from foldin.corpus import Corpus
from foldin.errors import InputError
from foldin.gathering import Part
from foldin.history import History
from foldin.recipe import Recipe
from foldin.scale import Scale, outside, plausible_scale
from foldin.settings import Settings
from foldin.snapshot import Snapshot
from foldin.store import Manifest
from foldin.store.reviews import Review
from foldin.training import fit_corpus
from foldin_batch.gate import Gate, objection_to
from foldin_batch.rotation import rotated
from foldin_batch.succession import Succession


class Request(NamedTuple):
    trigger: str = "by hand"
    decided_on: int | None = None  # the model that was current when a trigger fired
    force: bool = False
    change_rank: bool = False
    new_log: bool = False


class RejectedError(Exception):
    def __init__(self, review: Review, way_on: str) -> None:
        super().__init__(f"{review.objection}; {way_on}")
        self.review = review


def next_recipe(settings: Settings, parent: Manifest | None, request: Request) -> Recipe:
    changes = {"regularization": None} if settings.model.get("plain") is False else {}
    recipe = (parent.facts.recipe if parent else Recipe()).changed(**changes | settings.model)
    if parent and recipe.rank != parent.facts.recipe.rank and not request.change_rank:
        raise InputError(
            f"model {parent.model} has rank {parent.facts.recipe.rank}, and rank {recipe.rank} "
            "changes the length of every vector: add --change-rank once consumers are ready"
        )
    return recipe


def train_candidate(
    serving: Snapshot | None,
    corpus: Corpus,
    recipe: Recipe,
    request: Request,
    on_sweep: OnSweep,
) -> tuple[Fit, Progress, Review]:
    review = Review(request.trigger)
    if not corpus.tally.size:
        objection = "there are no ratings to train on"
        raise RejectedError(Review(request.trigger, objection=objection), "send or train some")
    if serving is None:
        _refuse_wild_ratings(corpus, recipe, request)
        return *fit_corpus(corpus, recipe, on_sweep), review

    succession = Succession(serving, corpus)
    gate = Gate(succession, recipe)

    def judge(fit: Fit) -> None:
        nonlocal review
        scores = gate.scores(fit)
        review = Review(
            request.trigger, scores, objection_to(scores, serving.facts.rating_deviation)
        )
        if review.objection and not request.force:
            raise RejectedError(review, "if that is to be expected, add --force")

    trial = Trial(gate.held, judge) if gate.held.size else None
    fit, progress = fit_corpus(corpus, recipe, on_sweep, trial)
    return rotated(fit, succession), progress, review


def _refuse_wild_ratings(corpus: Corpus, recipe: Recipe, request: Request) -> None:
    """Without a snapshot or a scale, intake had nothing to hold them to."""
    scale = recipe.scale or plausible_scale(corpus.tally.sample)
    if outside(corpus.tally.extremes, scale).any():
        wild = partial(_off_scale, scale)
        count, one = sum(corpus.sizes(wild)), corpus.sample(wild, lambda _: 1, recipe.seed)
        objection = (
            f"{count:,} rating(s) are far off the scale, such as {one.values[0]:g} "
            f"by {corpus.ids['user'][one.owners[0]]!r} for {corpus.ids['item'][one.others[0]]!r}"
        )
        raise RejectedError(
            Review(request.trigger, objection=objection), "delete them or set scale"
        )


def _off_scale(scale: Scale | None, part: Part) -> tuple[History, Bools]:
    return part.pairs, outside(part.pairs.values, scale)
