"""From stamped events to a snapshot."""

from itertools import repeat

import numpy as np
import scipy.sparse

from foldin.als.loop import OnSweep, factorize
from foldin.als.matrix import Engine, local_engine
from foldin.arrays import Int32s
from foldin.errors import InputError
from foldin.events import Events
from foldin.history import History, last_words, starts_of
from foldin.ids import Ids, in_hash_order
from foldin.recipe import Recipe
from foldin.snapshot import Facts, Side, Snapshot, is_settled


def build_snapshot(
    events: Events,
    recipe: Recipe,
    file_rows: int,
    engine: Engine = local_engine,
    on_sweep: OnSweep = lambda _: None,
) -> Snapshot:
    """Train on the last word of each pair. The order of the events makes no difference."""
    (user_ids, user_rows), (item_ids, item_rows) = _number(events.users), _number(events.items)
    by_user = last_words(user_rows, item_rows, events.values, events.times, events.origins)
    del user_rows, item_rows

    rated = ~np.isnan(by_user.values)
    live, user_counts = by_user.where(rated), by_user.count_each(rated)
    rating_range = _rating_range(live, recipe)
    item_counts = np.bincount(live.others, minlength=len(item_ids) + 1).astype(np.int32)
    starts = starts_of(user_counts).astype(scipy.sparse.get_index_dtype(maxval=live.size))
    shape = len(user_ids), len(item_ids)
    matrix = scipy.sparse.csr_array((live.values, live.others, starts), shape)
    fit, progress = factorize(matrix, recipe, engine, on_sweep)

    unsettled = by_user.where(~is_settled(item_counts, recipe)[by_user.others])
    by_item = last_words(unsettled.others, unsettled.owner_of_each(), *unsettled[3:])
    users = Side(user_ids, np.append(user_counts, np.int32(0)), fit.users, by_user)
    items = Side(item_ids, item_counts, fit.items, by_item)
    facts = Facts(recipe, fit.units, fit.noise, rating_range, live.size, file_rows, *progress)
    return Snapshot(facts, {"user": users, "item": items})


def _number(column: Ids) -> tuple[list[str], Int32s]:
    ids = in_hash_order(column.distinct())
    row_of = {name: row for row, name in enumerate(ids)}
    rows = np.fromiter(map(row_of.get, column.names, repeat(-1)), np.int32, len(column.names))
    return ids, rows[column.codes]


def _rating_range(live: History, recipe: Recipe) -> tuple[float, float]:
    if not live.size:
        raise InputError("there are no ratings to train on")
    # By way of text, so that a float32 0.1 is recorded as 0.1.
    return recipe.scale or (float(str(live.values.min())), float(str(live.values.max())))
