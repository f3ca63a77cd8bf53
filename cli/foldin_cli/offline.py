"""Answers from a snapshot, for the terminal or as tables."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from foldin.fold.state import State
from foldin.fold.table import FoldedTable
from foldin.ids import KINDS, Ids, as_id
from foldin.insight import Insight
from foldin.model import Model
from foldin.queries import Scored
from foldin.settings import Settings
from foldin.sharding import shards_of
from foldin.store import Store
from foldin_cli.table_files import writing
from foldin_cli.terminal import printable, say

_USERS_AT_ONCE = 20_000
_LISTS = pa.schema(
    {"user": pa.string(), "place": pa.int32(), "item": pa.string(), "score": pa.float32()}
)


def predictions(settings: Settings, user: str, items: list[str]) -> Iterator[tuple[str, str, Any]]:
    table = _table_for(settings, user)
    rows = table.rows("item", Ids.of(items))
    notes = np.where(table.entries("item", rows).counts, "", "\tunknown, so the average item")
    found = np.transpose(Insight(table, table.row("user", user)).predict(rows))
    return zip(items, notes, found, strict=True)


def list_for(settings: Settings, user: str, n: int) -> Scored:
    return Model(_table_for(settings, user).state).recommend(user, n)


def write_lists(settings: Settings, user: str | None, n: int, out: Path) -> int:
    with writing(out) as write:
        state = (
            State.of(Store(settings.store).open())
            if user is None
            else _table_for(settings, user).state
        )
        side, rows = state.snapshot.sides["user"], 0
        users = (
            [user]
            if user
            else [name for name, count in zip(side.ids, side.counts, strict=False) if count]
        )
        lists = zip(users, Model(state).recommend_each(users, n), strict=True)
        while some := list(islice(lists, _USERS_AT_ONCE)):
            flat = [
                (name, place, *entry) for name, own in some for place, entry in enumerate(own, 1)
            ]
            columns = list(zip(*flat, strict=True)) or [()] * len(_LISTS)
            write(pa.table(columns, schema=_LISTS))
            rows += len(flat)
    return rows


def write_vectors(settings: Settings, out: Path) -> int:
    with writing(out) as write:
        store, rows = Store(settings.store), 0
        snapshot = store.open(manifest := store.serving(), shards=[])
        for kind in KINDS:
            side, vectors = snapshot.sides[kind], snapshot.vectors[kind][:-1]
            columns = {
                "kind": pa.repeat(kind, len(side.ids)),
                "id": pa.array(side.ids, pa.string()),
                "model": pa.repeat(manifest.model, len(side.ids)),
                "ratings": side.counts[:-1],
                "vector": pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1]),
            }
            write(rated := pa.table(columns).filter(side.counts[:-1] > 0))
            rows += len(rated)
    return rows


def _table_for(settings: Settings, user: str) -> FoldedTable:
    """With only the ratings of that user's shard."""
    store = Store(settings.store)
    manifest = store.serving()
    shards = shards_of([as_id(user)], manifest.shards).tolist()
    table = FoldedTable(State.of(store.open(manifest, shards)))
    if not table.entries("user", table.row("user", user)).counts[0]:
        say(f"The snapshot has no ratings by {printable(user)}, so this is for the average user.")
    return table
