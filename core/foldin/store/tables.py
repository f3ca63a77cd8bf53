"""A snapshot as Arrow tables: the factors of each side, and its ratings by shard."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from foldin.compiled import in_parallel
from foldin.history import NO_HISTORY, History, starts_of
from foldin.ids import KINDS, Kind, shards_of
from foldin.snapshot import Side, Snapshot
from foldin.solver.problem import Factors, Prior
from foldin.store.columns import Column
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
    manifest: Manifest,
    shards: Collection[int],
    read: Callable[[list[str]], Iterable[Table]],
    mapped: bool,
) -> Snapshot:
    """`read` gives the named tables in turn. Only the ratings of `shards` are read."""

    def side(kind: Kind) -> Side:
        (table,), stored = read([_factors_name(kind)]), manifest.priors[kind]
        whole = {name: table[name].chunk(0) for name in table.column_names}
        means, variances = (
            whole[name].flatten().to_numpy().reshape(len(table), -1)
            for name in ("means", "variances")
        )
        prior = Prior(np.array(stored.mean), np.array(stored.covariance))
        counts = whole["ratings"].to_numpy().copy()
        history = _history(read([_ratings_name(kind, shard) for shard in sorted(shards)]), mapped)
        return Side(whole["id"].to_pylist()[:-1], counts, Factors(means, variances, prior), history)

    return Snapshot(manifest.facts, dict(zip(KINDS, in_parallel(side, KINDS), strict=True)))


def _history(tables: Iterable[Table], mapped: bool) -> History:
    owners, lengths = Column(np.int32), Column(np.int64)
    columns = [Column(empty.dtype, mapped) for empty in NO_HISTORY[2:]]
    for table in tables:
        for batch in table.to_batches():
            owners.append(batch["owner"].to_numpy().copy())  # a view would keep the whole table
            lengths.append(batch["pairs"].value_lengths().to_numpy())
            parts = (part.to_numpy() for part in batch["pairs"].flatten().flatten())
            in_parallel(lambda job: Column.append(*job), [*zip(columns, parts, strict=True)])
    return History(owners.whole(), starts_of(lengths.whole()), *map(Column.whole, columns))
