"""The rating matrix in blocks of users and blocks of items, held by an engine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from foldin.arrays import Int64s
from foldin.compiled import in_parallel, split_by_cost
from foldin.solver.kernel import Rows
from foldin.solver.problem import solve_costs

_BLOCK_NANOSECONDS = 5_000_000


class Block(NamedTuple):
    entities: slice
    rows: Rows


Task = Callable[[Block], tuple[Any, ...]]
Runner = Callable[[Task], list[tuple[Any, ...]]]
Engine = Callable[[list[Block]], Runner]
"""Takes blocks, and gives a function that runs a task on each and lists the results in order."""


def local_engine(blocks: list[Block]) -> Runner:
    return partial(in_parallel, jobs=blocks)


@dataclass(frozen=True)
class Half:
    """The ratings grouped by one side."""

    counts: Int64s
    runner: Runner

    @classmethod
    def of(cls, matrix: Any, rank: int, engine: Engine) -> "Half":
        starts, others = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
        counts, blocks = np.diff(starts), []
        for entities in split_by_cost(solve_costs(counts, rank), _BLOCK_NANOSECONDS):
            own = starts[entities.start : entities.stop + 1]
            span = slice(own[0], own[-1])
            blocks.append(Block(entities, Rows(own - own[0], others[span], matrix.data[span])))
        return cls(counts, engine(blocks))

    def run(self, task: Task) -> list[Any]:
        """The task's arrays for all entities, and a row of zeros for the average one."""
        return [
            np.concatenate([*parts, np.zeros_like(parts[0][:1])])
            for parts in zip(*self.runner(task), strict=True)
        ]


def halves(by_user: "scipy.sparse.csr_array[Any]", rank: int, engine: Engine) -> tuple[Half, Half]:
    return Half.of(by_user, rank, engine), Half.of(by_user.tocsc(), rank, engine)
