"""One step of fold-in for one side: apply a batch of events, and solve whom they touch."""

from collections.abc import Callable

import numpy as np

from foldin.arrays import Bools, Doubles, Floats, Int32s, Int64s
from foldin.compiled import in_parallel, split_by_cost
from foldin.fold.layers import Layer, Layers, States
from foldin.history import History, select
from foldin.ids import Kind
from foldin.snapshot import Snapshot
from foldin.solver.problem import solve_costs

_JOB_NANOSECONDS = 2_000_000


def long_history(rank: int) -> int:
    """From this many ratings on, running sums are quicker than a history and about as small."""
    return max(256, 16 * rank)


def fold(snapshot: Snapshot, kind: Kind, side: Layers, events: History) -> tuple[Layers, Int32s]:
    """The side after the events, and the rows whose vector or count may have changed."""
    wins, in_snapshot, previous = side.judge(events)
    if not wins.any():
        return side, events.owners[:0]
    events, in_snapshot, previous = events.where(wins), in_snapshot[wins], previous[wins]

    before = side.states(events.owners)
    rated, was_rated = ~np.isnan(events.values), ~np.isnan(previous)
    counts = before.counts + events.count_each(rated) - events.count_each(was_rated)
    changes = (
        before.changes
        + events.count_each(_differ(events.values, in_snapshot))
        - events.count_each(_differ(previous, in_snapshot))
    )
    # Without changes an id keeps its snapshot vector; without ratings it is the average.
    resting = side.base_rows(np.where(counts > 0, events.owners, len(side.base.ids)))
    after = States(side.base_vectors[resting], counts, changes, np.empty(len(counts), object))
    _solve(snapshot, kind, side, events, previous, before, after)

    moved = (events.count_each(rated | was_rated) > 0) & (before.changes + changes > 0)
    return side.topped_with(Layer(events, after)), events.owners[moved]


def _differ(left: Floats, right: Floats) -> Bools:
    different: Bools = (left != right) & ~(np.isnan(left) & np.isnan(right))
    return different


def _solve(
    snapshot: Snapshot,
    kind: Kind,
    side: Layers,
    events: History,
    previous: Floats,
    before: States,
    after: States,
) -> None:
    """Fill in the vectors and running sums of `after`. `at` is positions among the owners."""
    problem, rank, owners = snapshot.problems[kind], snapshot.facts.recipe.rank, events.owners
    changed = after.changes > 0

    def from_history(at: Int64s) -> None:
        solutions, _, _ = problem.solve(side.histories(owners[at], events).rows)
        after.vectors[at] = snapshot.as_vectors(kind, solutions)

    def start_sums(at: Int64s) -> None:
        sums = problem.zero_sums(len(at))
        problem.add(side.histories(owners[at], events).rows, sums)
        from_sums(at, sums)

    def update_sums(at: Int64s) -> None:
        sums = np.array(before.sums[at].tolist())
        problem.remove(select(events._replace(values=previous), owners[at]).rows, sums)
        problem.add(select(events, owners[at]).rows, sums)
        from_sums(at, sums)

    def from_sums(at: Int64s, sums: Doubles) -> None:
        # Copies, because a view would keep the whole batch's sums alive.
        after.sums[at] = np.fromiter(map(np.copy, sums), object, len(at))
        vectors = snapshot.as_vectors(kind, problem.solve_sums(sums))
        after.vectors[at[changed[at]]] = vectors[changed[at]]

    def run(work: Callable[[Int64s], None], members: Bools, lengths: Int32s | Int64s) -> None:
        if len(at := np.flatnonzero(members)):
            costs = solve_costs(lengths[at].astype(np.int64), rank)
            in_parallel(work, [at[part] for part in split_by_cost(costs, _JOB_NANOSECONDS)])

    long = after.counts >= long_history(rank)
    has_sums = np.array([sums is not None for sums in before.sums])
    run(from_history, changed & ~long & (after.counts > 0), after.counts)
    run(start_sums, long & ~has_sums, after.counts)
    run(update_sums, long & has_sums, events.lengths + 4 * rank)
