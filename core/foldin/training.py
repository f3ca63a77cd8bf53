"""From stamped events to a snapshot."""

from itertools import repeat
from typing import Any

import numpy as np
import scipy.sparse

from foldin.als.loop import OnSweep, factorize
from foldin.als.matrix import Engine, local_engine
from foldin.als.sweeps import with_absent_folded_in
from foldin.arrays import Bools, Int32s
from foldin.errors import InputError
from foldin.events import FILE_START, Events
from foldin.history import History, last_words, starts_of
from foldin.ids import Ids, in_hash_order
from foldin.ratings import Ratings
from foldin.recipe import Recipe
from foldin.scale import check_scale, plausible_scale
from foldin.snapshot import Facts, Side, Snapshot, is_settled
from foldin.times import DAY, NO_TIME


def snapshot_of(ratings: Ratings, recipe: Recipe) -> Snapshot:
    check_scale(ratings.values, recipe.scale or plausible_scale(ratings.values))
    return build_snapshot(ratings.stamped(FILE_START), recipe, len(ratings))


def build_snapshot(
    events: Events,
    recipe: Recipe,
    file_rows: int,
    engine: Engine = local_engine,
    on_sweep: OnSweep = lambda _: None,
) -> Snapshot:
    """Train on the last word of each pair. The order of the events makes no difference."""
    (user_ids, user_rows), (item_ids, item_rows) = numbered(events.users), numbered(events.items)
    by_user = last_words(user_rows, item_rows, events.values, events.times, events.origins)
    del user_rows, item_rows
    rated = ~np.isnan(by_user.values)
    if not rated.any():
        raise InputError("there are no ratings to train on")

    matrix = _matrix(by_user, rated, len(item_ids))
    newest = int(by_user.times.max(initial=NO_TIME, where=rated))
    if recipe.window_days:
        if newest == NO_TIME:
            raise InputError("window_days needs ratings with times, and these have none")
        in_window = by_user.times >= newest - round(recipe.window_days * DAY)
        recent = _matrix(by_user, rated & in_window, len(item_ids))
        fit, progress = factorize(recent, recipe, engine, on_sweep)
        fit = with_absent_folded_in(fit, recent, matrix, engine)
    else:
        fit, progress = factorize(matrix, recipe, engine, on_sweep)

    user_counts = np.append(np.diff(matrix.indptr), 0).astype(np.int32)
    item_counts = np.bincount(matrix.indices, minlength=len(item_ids) + 1).astype(np.int32)
    unsettled = by_user.where(~is_settled(item_counts, recipe)[by_user.others])
    by_item = last_words(unsettled.others, unsettled.owner_of_each(), *unsettled[3:])
    values = matrix.data
    facts = Facts(
        recipe=recipe,
        units=fit.units,
        noise=fit.noise,
        # By way of text, so that a float32 0.1 is recorded as 0.1.
        rating_range=recipe.scale or (float(str(values.min())), float(str(values.max()))),
        rating_deviation=float(values.std(dtype=np.float64)) or 1.0,
        ratings=len(values),
        newest_time=newest,
        file_rows=file_rows,
        sweeps=progress.sweeps,
        validation_rmse=progress.validation_rmse,
    )
    users = Side(user_ids, user_counts, fit.users, by_user)
    return Snapshot(facts, {"user": users, "item": Side(item_ids, item_counts, fit.items, by_item)})


def numbered(column: Ids) -> tuple[list[str], Int32s]:
    """The distinct ids in hash order, and the column as positions among them."""
    ids = in_hash_order(column.distinct())
    row_of = {name: row for row, name in enumerate(ids)}
    rows = np.fromiter(map(row_of.get, column.names, repeat(-1)), np.int32, len(column.names))
    return ids, rows[column.codes]


def _matrix(by_user: History, wanted: Bools, items: int) -> "scipy.sparse.csr_array[Any]":
    pairs = by_user.where(wanted)
    starts = starts_of(by_user.count_each(wanted))
    starts = starts.astype(scipy.sparse.get_index_dtype(maxval=pairs.size))
    return scipy.sparse.csr_array((pairs.values, pairs.others, starts), (len(starts) - 1, items))
