"""A snapshot as Arrow files: the factors of each side, and its ratings by shard."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from upath import UPath

from foldin.arrays import Int64s
from foldin.compiled import in_parallel
from foldin.forgetting import NOBODY, Forgotten
from foldin.history import NO_HISTORY, History, starts_of
from foldin.ids import KINDS, Kind
from foldin.parts import Parts
from foldin.sharding import shards_of
from foldin.snapshot import Side, Snapshot
from foldin.solver.problem import Factors, Prior
from foldin.store import files
from foldin.store.arrow import from_numbers, from_texts, to_numbers
from foldin.store.columns import Column
from foldin.store.manifest import Manifest

Table = Any
Checksums = dict[str, str]
_PAIR_COLUMNS = ["other", "rating", "time", "origin"]
_READ_AHEAD = 2
_FORGOTTEN = "forgotten.arrow"


def write_side(
    folder: UPath, kind: Kind, side: Side, history: Parts[History], shards: int
) -> Checksums:
    """Each part of the history is written where it is held."""
    counts = from_numbers(side.counts)
    means, variances = from_numbers(side.factors.means), from_numbers(side.factors.variances)
    ids = pa.concat_arrays([from_texts(side.ids), pa.nulls(1, pa.large_string())])
    table = pa.table({"id": ids, "ratings": counts, "means": means, "variances": variances})
    checksums = _write(folder, {f"{kind}s.arrow": table})
    first_rows = shards_of(side.ids, shards).searchsorted(np.arange(shards + 1))
    for more in history.run_each(lambda at: partial(_write_ratings, folder, kind, first_rows, at)):
        checksums |= more
    return checksums


def write_forgotten(folder: UPath, forgotten: Forgotten) -> Checksums:
    ids, times = list(forgotten.times), np.array([*forgotten.times.values()], np.int64)
    table = pa.table({"id": from_texts(ids), "until": from_numbers(times)})
    return _write(folder, {_FORGOTTEN: table} if ids else {})


def _write_ratings(
    folder: UPath, kind: Kind, first_rows: Int64s, part: int, history: History
) -> Checksums:
    owners, starts = from_numbers(history.owners), from_numbers(history.starts)
    columns = [from_numbers(column) for column in history[2:]]
    pairs = pa.StructArray.from_arrays(columns, _PAIR_COLUMNS)
    table = pa.table({"owner": owners, "pairs": pa.LargeListArray.from_arrays(starts, pairs)})
    spans = enumerate(pairwise(history.owners.searchsorted(first_rows)))
    name = f"{kind}-ratings-{{:03}}-{part:05}.arrow".format
    return _write(folder, {name(at): table[start:end] for at, (start, end) in spans if start < end})


def _write(folder: UPath, tables: dict[str, Table]) -> Checksums:
    def write(name: str) -> tuple[str, str]:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_file(sink, tables[name].schema) as writer:
            writer.write_table(tables[name])
        return name, files.write(folder / name, sink.getvalue())

    return dict(in_parallel(write, list(tables)))


@dataclass(frozen=True)
class Tables:
    """The files of one snapshot, for reading."""

    folder: UPath
    manifest: Manifest

    def snapshot(self, shards: Collection[int], mapped: bool) -> Snapshot:
        """Only the ratings of `shards` are read."""

        def side(kind: Kind) -> Side:
            table, stored = self._read(f"{kind}s.arrow"), self.manifest.priors[kind]
            counts, means, variances = (
                to_numbers(table[name].chunk(0)) for name in ("ratings", "means", "variances")
            )
            factors = Factors(
                means, variances, Prior(*map(np.array, (stored.mean, stored.covariance)))
            )
            history = self.history(self.rating_files(kind, shards), mapped)
            return Side(table["id"].to_pylist()[:-1], counts.copy(), factors, history)

        sides = dict(zip(KINDS, in_parallel(side, KINDS), strict=True))
        pa.default_memory_pool().release_unused()
        return Snapshot(self.manifest.facts, sides, self._forgotten())

    def rating_files(self, kind: Kind, shards: Collection[int]) -> list[str]:
        """In the order of their owners."""
        starts = tuple(f"{kind}-ratings-{shard:03}" for shard in shards)
        return sorted(name for name in self.manifest.sha256 if name.startswith(starts))

    def history(self, names: Sequence[str], mapped: bool = False) -> History:
        owners, lengths = Column(np.int32), Column(np.int64)
        columns = [Column(empty.dtype, mapped) for empty in NO_HISTORY[2:]]
        for table in self._read_each(names):
            for batch in table.to_batches():
                owners.append(to_numbers(batch["owner"]).copy())  # a view would keep the table
                lengths.append(np.diff(starts := to_numbers(batch["pairs"].offsets)))
                parts = map(to_numbers, batch["pairs"].values[starts[0] : starts[-1]].flatten())
                in_parallel(lambda job: Column.append(*job), [*zip(columns, parts, strict=True)])
        return History(owners.whole(), starts_of(lengths.whole()), *map(Column.whole, columns))

    def _forgotten(self) -> Forgotten:
        if _FORGOTTEN not in self.manifest.sha256:
            return NOBODY
        return Forgotten(dict(zip(*self._read(_FORGOTTEN).to_pydict().values(), strict=True)))

    def _read(self, name: str) -> Table:
        data = files.read(self.folder / name, self.manifest.sha256[name])
        return pa.ipc.open_file(data).read_all()

    def _read_each(self, names: Sequence[str]) -> Iterator[Table]:
        """A few are read and checked ahead of the one that is being used."""
        with ThreadPoolExecutor(_READ_AHEAD) as pool:
            jobs = deque(pool.submit(self._read, name) for name in names[:_READ_AHEAD])
            for name in names[_READ_AHEAD:]:
                jobs.append(pool.submit(self._read, name))
                yield jobs.popleft().result()
            yield from (job.result() for job in jobs)
