"""A snapshot as Arrow tables: the factors of each side, and its ratings by shard."""

from collections.abc import Callable, Collection, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from foldin.history import NO_HISTORY, History, starts_of
from foldin.ids import KINDS, Kind, shards_of
from foldin.snapshot import Side, Snapshot
from foldin.solver.problem import Factors, Prior
from foldin.store.manifest import Manifest

Table = Any
_PAIR_COLUMNS = ["other", "rating", "time", "origin"]


def _factors_name(kind: Kind) -> str:
    return f"{kind}s.arrow"


def _ratings_name(kind: Kind, shard: int) -> str:
    return f"{kind}-ratings-{shard:03}.arrow"


def to_tables(snapshot: Snapshot, shards: int) -> Iterator[tuple[str, Table]]:
    for kind, side in snapshot.sides.items():
        means, variances = (
            pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
            for matrix in (side.factors.means, side.factors.variances)
        )
        ids = pa.array([*side.ids, None], pa.large_string())
        columns = {"id": ids, "ratings": side.counts, "means": means, "variances": variances}
        yield _factors_name(kind), pa.table(columns)

        history = side.history
        pairs = pa.StructArray.from_arrays(history[2:], _PAIR_COLUMNS)
        grouped = pa.LargeListArray.from_arrays(history.starts, pairs)
        table = pa.table({"owner": history.owners, "pairs": grouped})
        shard_of_owner = shards_of(side.ids, shards)[history.owners]
        for shard, (start, end) in enumerate(
            pairwise(shard_of_owner.searchsorted(range(shards + 1)))
        ):
            yield _ratings_name(kind, shard), table[start:end]


def from_tables(
    manifest: Manifest, shards: Collection[int], read: Callable[[list[str]], Table]
) -> Snapshot:
    """`read` gives the named tables as one. Only the ratings of `shards` are read."""
    sides = {}
    for kind in KINDS:
        table, stored = read([_factors_name(kind)]), manifest.priors[kind]
        means, variances = (
            _joined(chunk.flatten() for chunk in table[name].chunks).reshape(len(table), -1)
            for name in ("means", "variances")
        )
        factors = Factors(
            means, variances, Prior(np.array(stored.mean), np.array(stored.covariance))
        )
        names = [_ratings_name(kind, shard) for shard in sorted(shards)]
        history = _history(read(names)) if names else NO_HISTORY
        counts = _joined(table["ratings"].chunks)
        sides[kind] = Side(table["id"].to_pylist()[:-1], counts, factors, history)
    return Snapshot(manifest.facts, sides)


def _history(table: Table) -> History:
    if not len(table):
        return NO_HISTORY
    groups = table["pairs"].chunks
    starts = starts_of(_joined(group.value_lengths() for group in groups))
    columns = (_joined(group.flatten().field(name) for group in groups) for name in _PAIR_COLUMNS)
    return History(_joined(table["owner"].chunks), starts, *columns)


def _joined(chunks: Any) -> Any:
    return np.concatenate([chunk.to_numpy() for chunk in chunks])
