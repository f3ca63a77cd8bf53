"""The three ways to a new snapshot: from rating files, from the log, and from an older one."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from confluent_kafka import KafkaException
from msgspec.structs import replace

from foldin.als.loop import OnSweep, Progress
from foldin.corpus import Corpus
from foldin.errors import FoldinError, InputError, StoreError
from foldin.events import FILE_START, Events
from foldin.kafka.clients import new_admin
from foldin.ratings import Ratings
from foldin.scale import check_scale, plausible_scale
from foldin.settings import Settings
from foldin.snapshot import Snapshot
from foldin.store import LogPosition, Manifest, Store
from foldin.store.reviews import Review
from foldin.training import as_snapshot
from foldin.wire.log import as_events
from foldin_batch.candidate import RejectedError, Request, next_recipe, train_candidate
from foldin_batch.log_reader import read_log
from foldin_batch.pruning import oldest_kept, trim_log
from foldin_batch.rollback import restored
from foldin_batch.succession import Succession

_log = logging.getLogger("foldin.retrain")


class NotPromotedError(FoldinError):
    """The serving model stays, and no rating is lost."""


class _Inputs(NamedTuple):
    parent: Manifest | None
    serving: Snapshot | None
    corpus: Corpus
    file_rows: int
    log: LogPosition | None


def train(
    settings: Settings, files: Sequence[Ratings], on_sweep: OnSweep, request: Request = Request()
) -> Manifest:
    """Merge ratings into those of the current snapshot, if any, and keep its place in the log."""
    parent = Store(settings.store).current()
    scale = next_recipe(settings, parent, request).scale
    scale = scale or (parent.facts.accepted_scale if parent else None)
    scale = scale or plausible_scale(np.concatenate([ratings.values for ratings in files]))
    added, file_rows = [], parent.facts.file_rows if parent else 0
    for ratings in files:
        check_scale(ratings.values, scale)
        added.append(ratings.stamped(FILE_START + file_rows))
        file_rows += len(ratings)
    serving = Store(settings.store).open(parent) if parent else None
    corpus, log = _merged(serving, added), parent.log if parent else None
    return _succeed(settings, _Inputs(parent, serving, corpus, file_rows, log), request, on_sweep)


def retrain(settings: Settings, on_sweep: OnSweep, request: Request = Request()) -> Manifest:
    """Merge the log into the ratings of the current snapshot, if any."""
    store = Store(settings.store)
    parent = store.current()
    next_recipe(settings, parent, request)  # fails early
    if parent and request.decided_on not in (None, parent.model):
        raise NotPromotedError(f"not promoted: model {parent.model} has just been made")
    manifest = _succeed(settings, _with_log(settings, parent, request.new_log), request, on_sweep)
    try:
        trim_log(settings, new_admin(settings), manifest)
    except (FoldinError, KafkaException) as error:
        _log.warning("could not trim the log, so it goes on growing: %s", error)
    return manifest


def roll_back(settings: Settings, to: int | None) -> Manifest:
    """Promote an older model's factors, by default the one before, with all ratings since."""
    store = Store(settings.store)
    parent = store.serving()
    to = _model_before(store, parent) if to is None else to
    if not 0 < to < parent.model:
        raise InputError(
            f"there is no older model to go back to: the current one is {parent.model}"
        )
    older = store.open(store.manifest(to))
    # The stream folds the log in by itself, so a rollback needs no Kafka.
    base, serving = _sound_snapshot(store, parent)
    corpus, facts = _merged(serving, []), older.facts
    fit, progress = (
        restored(Succession(older, corpus)),
        Progress(facts.sweeps, facts.validation_rmse),
    )
    snapshot = as_snapshot(corpus, fit, progress, facts.recipe, parent.facts.file_rows)
    review = Review(f"rollback to {to}", pauses=True, factors_of=to)
    return store.promote(snapshot, parent, parent.shards, base.log, review)


def _model_before(store: Store, manifest: Manifest) -> int:
    """A second rollback goes further back, not to the model that the first one got rid of."""
    while manifest.review.factors_of:
        manifest = store.manifest(manifest.review.factors_of)
    return manifest.model - 1


def _with_log(settings: Settings, parent: Manifest | None, new_log: bool) -> _Inputs:
    base, serving = _sound_snapshot(Store(settings.store), parent) if parent else (None, None)
    start = base.log if base else None
    entries, position = read_log(settings, new_admin(settings), start, from_earliest=new_log)
    corpus = _merged(serving, [as_events([entry.record for entry in entries])])
    return _Inputs(parent, serving, corpus, parent.facts.file_rows if parent else 0, position)


def _merged(snapshot: Snapshot | None, added: list[Events]) -> Corpus:
    return Corpus.of(Events.joined([snapshot.events(), *added] if snapshot else added))


def _sound_snapshot(store: Store, manifest: Manifest) -> tuple[Manifest, Snapshot]:
    """A damaged snapshot's ratings are in its parent and the log, unless it added files."""
    try:
        return manifest, store.open(manifest)
    except StoreError as error:
        parent = store.manifest(manifest.model - 1) if manifest.model > 1 else None
        if not parent or parent.facts.file_rows != manifest.facts.file_rows:
            raise
        _log.warning("%s; using model %d and the log", error, parent.model)
        return _sound_snapshot(store, parent)


def _succeed(settings: Settings, inputs: _Inputs, request: Request, on_sweep: OnSweep) -> Manifest:
    store, (parent, serving, corpus, file_rows, log) = Store(settings.store), inputs
    recipe = next_recipe(settings, parent, request)
    try:
        fit, progress, review = train_candidate(
            settings, serving, corpus, recipe, request, on_sweep
        )
    except RejectedError as rejected:
        store.journal.reject(parent.model if parent else 0, rejected.review)
        raise NotPromotedError(f"not promoted: {rejected}") from None
    if parent and store.journal.is_paused(parent):
        review = replace(review, pauses=True)
    shards = len(log.offsets) if log else parent.shards if parent else settings.shards
    snapshot = as_snapshot(corpus, fit, progress, recipe, file_rows)
    manifest = store.promote(snapshot, parent, shards, log, review)
    try:
        store.prune(oldest_kept(settings, manifest))
    except StoreError as error:
        _log.warning("%s", error)
    return manifest
