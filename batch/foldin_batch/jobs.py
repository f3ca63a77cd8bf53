"""The three ways to a new snapshot: from rating files, from the log, and from an older one."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple, TypeVar

from confluent_kafka import KafkaException
from msgspec.structs import replace

from foldin.als.loop import OnSweep, Progress
from foldin.errors import FoldinError, InputError, StoreError
from foldin.files.columns import Columns
from foldin.files.portions import portions_of
from foldin.files.reading import refuse_wild
from foldin.files.summary import Summary
from foldin.kafka.clients import new_admin
from foldin.parts import LOCAL, Engine
from foldin.places import Location
from foldin.ratings import Ratings
from foldin.scale import Scale
from foldin.settings import Settings
from foldin.snapshot import Snapshot
from foldin.store import LogPosition, Manifest, Store
from foldin.store.reviews import Review
from foldin.tally import Tally
from foldin.training import as_snapshot, histories
from foldin_batch import sources
from foldin_batch.candidate import RejectedError, Request, next_recipe, train_candidate
from foldin_batch.log_reader import unread
from foldin_batch.pruning import oldest_kept, trim_log
from foldin_batch.rollback import restored
from foldin_batch.sources import Gathered, Source
from foldin_batch.spark.session import spark_engine
from foldin_batch.succession import Succession

Result = TypeVar("Result")
_log = logging.getLogger("foldin.retrain")


class NotPromotedError(FoldinError):
    """The serving model stays, and no rating is lost."""


class _Inputs(NamedTuple):
    serving: Snapshot | None
    gathered: Gathered
    log: LogPosition | None


def train(
    settings: Settings,
    files: Sequence[Location | Ratings],
    on_sweep: OnSweep,
    request: Request = Request(),
    columns: Columns = None,
    on_read: Callable[[Summary], object] = id,
) -> Manifest:
    """Merge ratings into those of the current snapshot, if any, and keep its place in the log."""
    store, portions = Store(settings.store), portions_of(files, columns)
    parent = store.current()
    scale = next_recipe(settings, parent, request).scale
    scale = scale or (parent.facts.accepted_scale if parent else None)

    with _engine(settings) as engine:

        def read_again(bounds: Scale) -> None:
            engine.load(sources.of_files(engine, portions, bounds)).run(bool)

        def check(tally: Tally) -> None:
            if not scale:
                refuse_wild(tally.extremes, tally.sample, read_again)

        serving, stored = _opened(engine, store, parent) if parent else (None, [])
        added = sources.of_files(engine, portions, scale)
        gathered = sources.gather(engine, stored, added, _file_rows(parent), check)
        on_read(gathered.summary)
        inputs = _Inputs(serving, gathered, parent.log if parent else None)
        return _succeed(settings, parent, inputs, request, on_sweep)


def retrain(settings: Settings, on_sweep: OnSweep, request: Request = Request()) -> Manifest:
    """Merge the log into the ratings of the current snapshot, if any."""
    store = Store(settings.store)
    parent = store.current()
    next_recipe(settings, parent, request)  # fails early
    if parent and request.decided_on not in (None, parent.model):
        raise NotPromotedError(f"not promoted: model {parent.model} has just been made")
    admin = new_admin(settings)
    with _engine(settings) as engine:

        def with_log(base: Manifest | None) -> _Inputs:
            serving, stored = _opened(engine, store, base) if base else (None, [])
            spans, end = unread(settings, admin, base.log if base else None, request.new_log)
            added = sources.of_log(engine, settings, spans)
            return _Inputs(serving, sources.gather(engine, stored, added, _file_rows(parent)), end)

        inputs = _on_sound(store, parent, with_log) if parent else with_log(None)
        manifest = _succeed(settings, parent, inputs, request, on_sweep)
    try:
        trim_log(settings, admin, manifest)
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
    with _engine(settings) as engine:
        older, then = _opened(engine, store, store.manifest(to))

        def with_all_since(base: Manifest) -> tuple[Gathered, LogPosition | None]:
            """The stream folds the log in by itself, so a rollback needs no Kafka."""
            _, now = _opened(engine, store, base)
            return sources.gather(engine, then, now, _file_rows(parent)), base.log

        (corpus, file_rows, _), log = _on_sound(store, parent, with_all_since)
        fit, facts = restored(Succession(older, corpus)), older.facts
        progress = Progress(facts.sweeps, facts.validation_rmse, facts.reference.errors)
        snapshot = as_snapshot(corpus, fit, progress, facts.recipe, file_rows)
        review = Review(f"rollback to {to}", pauses=True, factors_of=to)
        ratings = histories(corpus, facts.recipe)
        return store.promote(snapshot, parent, parent.shards, log, review, ratings)


def _engine(settings: Settings) -> AbstractContextManager[Engine]:
    return spark_engine(settings) if settings.engine == "spark" else nullcontext(LOCAL)


def _file_rows(parent: Manifest | None) -> int:
    return parent.facts.file_rows if parent else 0


def _model_before(store: Store, manifest: Manifest) -> int:
    """A second rollback goes further back, not to the model that the first one got rid of."""
    while manifest.review.factors_of:
        manifest = store.manifest(manifest.review.factors_of)
    return manifest.model - 1


def _opened(engine: Engine, store: Store, manifest: Manifest) -> tuple[Snapshot, list[Source]]:
    """Its factors here, and its ratings for the engine to read."""
    bare = store.open(manifest, shards=[])
    return bare, sources.of_snapshot(engine, store.tables(manifest), bare)


def _on_sound(store: Store, manifest: Manifest, read: Callable[[Manifest], Result]) -> Result:
    """A damaged snapshot's ratings are in its parent and the log, unless it added files."""
    try:
        return read(manifest)
    except StoreError as error:
        parent = store.manifest(manifest.model - 1) if manifest.model > 1 else None
        if not parent or parent.facts.file_rows != manifest.facts.file_rows:
            raise
        _log.warning("%s; using model %d and the log", error, parent.model)
        return _on_sound(store, parent, read)


def _succeed(
    settings: Settings,
    parent: Manifest | None,
    inputs: _Inputs,
    request: Request,
    on_sweep: OnSweep,
) -> Manifest:
    store, (serving, (corpus, file_rows, _), log) = Store(settings.store), inputs
    recipe = next_recipe(settings, parent, request)
    try:
        fit, progress, review = train_candidate(serving, corpus, recipe, request, on_sweep)
    except RejectedError as rejected:
        store.journal.reject(parent.model if parent else 0, rejected.review)
        raise NotPromotedError(f"not promoted: {rejected}") from None
    if parent and store.journal.is_paused(parent):
        review = replace(review, pauses=True)
    shards = len(log.offsets) if log else parent.shards if parent else settings.shards
    snapshot = as_snapshot(corpus, fit, progress, recipe, file_rows)
    manifest = store.promote(snapshot, parent, shards, log, review, histories(corpus, recipe))
    try:
        store.prune(oldest_kept(settings, manifest))
    except StoreError as error:
        _log.warning("%s", error)
    return manifest
