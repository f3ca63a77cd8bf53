"""The two ways to a new snapshot: from rating files, and from the log."""

import logging
import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from foldin.als.loop import OnSweep
from foldin.als.matrix import Engine, local_engine
from foldin.errors import StoreError
from foldin.events import FILE_START, Events
from foldin.ratings import Ratings
from foldin.recipe import Recipe
from foldin.scale import check_scale, plausible_scale
from foldin.settings import Settings
from foldin.store import LogPosition, Manifest, Store
from foldin.training import build_snapshot
from foldin_batch.log_reader import read_log
from foldin_batch.spark import spark_engine

_log = logging.getLogger("foldin.retrain")


def train(settings: Settings, files: Sequence[Ratings], on_sweep: OnSweep) -> Manifest:
    """Merge ratings into those of the current snapshot, if any, and keep its place in the log."""
    parent = Store(settings.store).current()
    scale = _recipe(settings, parent).scale or (parent.facts.accepted_scale if parent else None)
    scale = scale or plausible_scale(np.concatenate([ratings.values for ratings in files]))
    added, file_rows = [], parent.facts.file_rows if parent else 0
    for ratings in files:
        check_scale(ratings.values, scale)
        added.append(ratings.stamped(FILE_START + file_rows))
        file_rows += len(ratings)
    stored = [Store(settings.store).open(parent).events()] if parent else []
    log = parent.log if parent else None
    return _succeed(settings, parent, [*stored, *added], file_rows, log, on_sweep)


def retrain(settings: Settings, on_sweep: OnSweep, new_log: bool = False) -> Manifest:
    """Merge the log into the ratings of the current snapshot, if any."""
    store = Store(settings.store)
    parent, base, parts = store.current(), None, []
    if parent:
        base, stored = _sound_ratings(store, parent)
        parts.append(stored)
        del stored
    events, position = read_log(settings, None if new_log else base)
    parts.append(events)
    file_rows = parent.facts.file_rows if parent else 0
    return _succeed(settings, parent, parts, file_rows, position, on_sweep)


def _sound_ratings(store: Store, manifest: Manifest) -> tuple[Manifest, Events]:
    """A damaged snapshot's ratings are in its parent and the log, unless it added files."""
    try:
        return manifest, store.open(manifest).events()
    except StoreError as error:
        parent = store.manifest(manifest.model - 1) if manifest.model > 1 else None
        if not parent or parent.facts.file_rows != manifest.facts.file_rows:
            raise
        _log.warning("%s; using model %d and the log", error, parent.model)
        return _sound_ratings(store, parent)


def new_share(settings: Settings) -> float:
    """Events in the log that the current snapshot lacks, as a share of its ratings."""
    parent = Store(settings.store).current()
    events, _ = read_log(settings, parent)
    return len(events) / 2 / parent.facts.ratings if parent else math.inf


def _succeed(
    settings: Settings,
    parent: Manifest | None,
    parts: list[Events],
    file_rows: int,
    log: LogPosition | None,
    on_sweep: OnSweep,
) -> Manifest:
    store = Store(settings.store)
    events = Events.joined(parts)
    parts.clear()
    with _engine(settings) as engine:
        snapshot = build_snapshot(events, _recipe(settings, parent), file_rows, engine, on_sweep)
    shards = len(log.offsets) if log else parent.shards if parent else settings.shards
    return store.promote(snapshot, parent, shards, log)


def _recipe(settings: Settings, parent: Manifest | None) -> Recipe:
    changes = {"regularization": None} if settings.model.get("plain") is False else {}
    return (parent.facts.recipe if parent else Recipe()).changed(**changes | settings.model)


def _engine(settings: Settings) -> AbstractContextManager[Engine]:
    if settings.engine == "spark":
        return spark_engine(settings.spark_master)
    return nullcontext(local_engine)
