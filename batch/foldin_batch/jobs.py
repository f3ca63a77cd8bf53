"""The two ways to a new snapshot: from rating files, and from the log."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from foldin.als.loop import OnSweep
from foldin.als.matrix import Engine, local_engine
from foldin.events import FILE_START, Events
from foldin.ratings import Ratings
from foldin.recipe import Recipe
from foldin.scale import check_scale, plausible_scale
from foldin.settings import Settings
from foldin.store import LogPosition, Manifest, Store
from foldin.training import build_snapshot
from foldin_batch.log_reader import read_log
from foldin_batch.spark import spark_engine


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
    return _succeed(settings, parent, added, file_rows, parent.log if parent else None, on_sweep)


def retrain(settings: Settings, on_sweep: OnSweep) -> Manifest:
    """Merge the log into the ratings of the current snapshot, if any."""
    parent = Store(settings.store).current()
    events, position = read_log(settings, parent)
    file_rows = parent.facts.file_rows if parent else 0
    return _succeed(settings, parent, [events], file_rows, position, on_sweep)


def new_share(settings: Settings) -> float:
    """Events in the log that the current snapshot lacks, as a share of its ratings."""
    parent = Store(settings.store).current()
    events, _ = read_log(settings, parent)
    return len(events) / 2 / parent.facts.ratings if parent else math.inf


def _succeed(
    settings: Settings,
    parent: Manifest | None,
    added: list[Events],
    file_rows: int,
    log: LogPosition | None,
    on_sweep: OnSweep,
) -> Manifest:
    store = Store(settings.store)
    events = Events.joined([store.open(parent).events(), *added] if parent else added)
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
