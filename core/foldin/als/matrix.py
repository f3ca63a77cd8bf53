"""The rating matrix, packed once into blocks of users and once into blocks of items."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse

from foldin.arrays import Floats, Int32s, Int64s
from foldin.compiled import in_parallel, split_into_jobs
from foldin.history import places, starts_of
from foldin.located import Located, compacted
from foldin.parts import Parts
from foldin.solver.blocks import Counterparts, Rows
from foldin.solver.problem import Units, counterparts, solve_costs

Matrix: TypeAlias = "scipy.sparse.csr_array[Any]"
Task = Callable[..., tuple[Any, ...]]
"""Takes some entities' rows, their counterparts, and their share of any arrays of their own."""
# A block of items needs most users' vectors, so fewer blocks mean less to send.
_MOST_IN_ITEM_BLOCK = 25_000_000


class Block(NamedTuple):
    """Consecutive entities. Their `others` are positions in `needs`."""

    rows: Rows
    needs: Int32s
    blanks: Int64s = np.empty(0, np.int64)  # the places, in order, of ratings to pass over

    def rows_of(self, entities: slice) -> Rows:
        starts = self.rows.starts[entities.start : entities.stop + 1]
        if not len(self.blanks):
            return self.rows._replace(starts=starts)
        own = slice(starts[0], starts[-1])
        values, bounds = self.rows.values[own].copy(), self.blanks.searchsorted(starts[[0, -1]])
        values[self.blanks[slice(*bounds)] - own.start] = np.nan
        return Rows(starts - own.start, self.rows.others[own], values)


class Fixed(NamedTuple):
    """The other side."""

    means: Floats
    variances: Floats | None
    units: Units

    def only(self, rows: Int32s) -> "Fixed":
        if len(rows) == len(self.means) - 1:
            return self
        rows = np.append(rows, np.int32(-1))  # the average
        variances = None if self.variances is None else self.variances[rows]
        return Fixed(self.means[rows], variances, self.units)


@dataclass(frozen=True)
class Half:
    """The ratings grouped by one side."""

    blocks: Parts[Block]
    firsts: Int64s  # each block's first entity, and the number of all
    needs: list[Int32s]
    counts: Int64s
    rank: int

    @classmethod
    def of(cls, blocks: Parts[Block], rank: int) -> "Half":
        counts, needs = zip(*blocks.run(_outline), strict=True)
        firsts = starts_of(np.array([len(own) for own in counts]))
        return cls(blocks, firsts, list(needs), np.concatenate(counts), rank)

    def run(self, task: Task, fixed: Fixed, *own: Floats) -> list[Any]:
        """The task's arrays for all entities, and a row of zeros for the average one."""

        def task_for(at: int) -> Callable[[Block], list[tuple[Any, ...]]]:
            shares = [array[self.firsts[at] : self.firsts[at + 1]] for array in own]
            return partial(_run, task, self.rank, fixed.only(self.needs[at]), shares)

        return [
            np.concatenate([*parts, np.zeros((1, *parts[0].shape[1:]), np.float32)])
            for parts in zip(*chain.from_iterable(self.blocks.run_each(task_for)), strict=True)
        ]

    def without(self, ratings: Located) -> "Half":
        """The same blocks with some of their ratings blanked."""
        blocks = self.blocks.map(partial(_blanked, self.firsts, ratings)).kept()
        counts = self.counts - np.bincount(ratings.owners, minlength=len(self.counts))
        return replace(self, blocks=blocks, counts=counts)


def halves(by_user: Parts[Matrix], item_counts: Int32s | Int64s, rank: int) -> tuple[Half, Half]:
    """From parts with consecutive users. The counts only serve to even out the items' blocks."""
    users = Half.of(by_user.map(_packed).kept(), rank)
    count = by_user.engine.count_for(int(users.counts.sum()), _MOST_IN_ITEM_BLOCK)
    spent = solve_costs(item_counts.astype(np.int64), rank).cumsum()
    bounds = [0, *spent.searchsorted(np.arange(1, count) * (spent[-1] / count)), len(spent)]
    items = users.blocks.regroup(count, partial(_columns, bounds), _stacked)
    return users, Half.of(items.kept(), rank)


def _packed(_: int, matrix: Any) -> Block:
    needs, others = compacted(matrix.indices.astype(np.int32, copy=False), matrix.shape[1])
    return Block(Rows(matrix.indptr.astype(np.int64), others, matrix.data), needs)


def _columns(bounds: list[int], block: Block) -> Iterator[Any]:
    starts, others, values = block.rows
    starts = starts.astype(scipy.sparse.get_index_dtype(maxval=len(values)))
    items = others if len(block.needs) == bounds[-1] else block.needs[others]
    whole = scipy.sparse.csr_array((values, items, starts), (len(starts) - 1, bounds[-1])).tocsc()
    for start, end in pairwise(bounds):
        yield whole if end - start == bounds[-1] else whole[:, start:end]


def _stacked(pieces: list[Any]) -> Block:
    return _packed(0, (scipy.sparse.vstack(pieces, "csc") if pieces[1:] else pieces[0]).T)


def _outline(block: Block) -> tuple[Int64s, Int32s]:
    return np.diff(block.rows.starts), block.needs


def _blanked(firsts: Int64s, ratings: Located, at: int, block: Block) -> Block:
    entities = ratings.owners - np.int32(firsts[at])
    others = block.needs.searchsorted(ratings.others).astype(np.int32)
    return block._replace(blanks=np.sort(places(block.rows, entities, others)))


def _run(
    task: Task, rank: int, fixed: Fixed, own: list[Floats], block: Block
) -> list[tuple[Any, ...]]:
    table: Counterparts = counterparts(*fixed)

    def job(entities: slice) -> tuple[Any, ...]:
        return task(block.rows_of(entities), table, *(array[entities] for array in own))

    return in_parallel(job, split_into_jobs(solve_costs(np.diff(block.rows.starts), rank)))
