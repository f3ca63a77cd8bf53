"""New vectors for the owners of a batch: from their histories or, for long ones, running sums."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foldin.arrays import Doubles, Floats, Int32s, Int64s
from foldin.compiled import in_parallel, split_into_jobs
from foldin.fold import mood
from foldin.fold.layers import Layers, States
from foldin.history import NO_HISTORY, History, select
from foldin.ids import Kind
from foldin.snapshot import Snapshot, as_vectors
from foldin.solver.problem import Problem, solve_costs


def long_history(rank: int) -> int:
    """From this many ratings on, running sums are quicker than a history and about as small."""
    return max(256, 16 * rank)


def solved_again(
    snapshot: Snapshot, kind: Kind, side: Layers, rows: Int32s, vectors: Floats
) -> Floats:
    """The vectors of these rows, with those solved that a replay has left as NaN."""
    if not len(at := np.flatnonzero(np.isnan(vectors[:, 0]))):
        return vectors
    nothing = NO_HISTORY._replace(owners=rows, starts=np.zeros(len(rows) + 1, np.int64))
    states = side.states(rows)
    Solving(snapshot, kind, side, nothing, nothing, states, states).from_history(at)
    return states.vectors


@dataclass(frozen=True)
class Solving:
    """Fills in `after`. Throughout, `at` is positions among the owners of the events."""

    snapshot: Snapshot
    kind: Kind
    side: Layers
    events: History
    replaced: History  # the same pairs, with the ratings that they had
    before: States
    after: States

    def run(self) -> None:
        counts, rank = self.after.counts, self.snapshot.facts.recipe.rank
        long = counts >= long_history(rank)
        short = np.logical_and(counts, self.after.changes) & ~long
        self._spread(self.from_history, short.nonzero()[0], counts)
        if len(at := long.nonzero()[0]):
            summed = np.array([summary is not None for summary in self.before.summaries[at]])
            self._spread(self._start_sums, at[~summed], counts)
            self._spread(self._update_sums, at[summed], self.events.lengths + 4 * rank)

    def _spread(self, work: Callable[[Int64s], None], at: Int64s, lengths: Int32s | Int64s) -> None:
        if len(at) > 1:
            costs = solve_costs(lengths[at].astype(np.int64), self.snapshot.facts.recipe.rank)
            in_parallel(work, [at[part] for part in split_into_jobs(costs)])
        elif len(at):
            work(at)

    def from_history(self, at: Int64s) -> None:
        history = self._whole_history(at)
        solutions, _, _ = self._problem.solve(history.rows)
        self.after.vectors[at] = self._vectors(solutions, self._latest(history, self._latest_kept))

    def _start_sums(self, at: Int64s) -> None:
        history, sums = self._whole_history(at), self._problem.zero_sums(len(at))
        self._problem.add(history.rows, sums)
        # Twice as many as count, so that a delete seldom calls for a look at the whole history.
        self._from_sums(at, sums, self._latest(history, 2 * self._latest_kept))

    def _update_sums(self, at: Int64s) -> None:
        sums, latest = (
            self._problem.zero_sums(len(at)),
            mood.no_latest(len(at), 2 * self._latest_kept),
        )
        for array, parts in zip(
            (sums, latest), zip(*self.before.summaries[at], strict=True), strict=True
        ):
            array.reshape(-1)[:] = np.frombuffer(b"".join(parts), array.dtype)
        events = select(self.events, self.events.owners[at])
        self._problem.remove(select(self.replaced, events.owners).rows, sums)
        self._problem.add(events.rows, sums)
        if latest.size:
            mood.note_latest(events, self._average_row, latest)
            if (short := mood.too_few(latest)).any():
                latest[short] = self._latest(self._whole_history(at[short]), latest.shape[1])
        self._from_sums(at, sums, latest)

    def _from_sums(self, at: Int64s, sums: Doubles, latest: mood.Latest) -> None:
        # As bytes: a view would keep the whole batch's arrays alive.
        summaries = ((own.tobytes(), few.tobytes()) for own, few in zip(sums, latest, strict=True))
        self.after.summaries[at] = np.fromiter(summaries, object, len(at))
        changed = self.after.changes[at] > 0
        vectors = self._vectors(self._problem.solve_sums(sums), latest)
        self.after.vectors[at[changed]] = vectors[changed]

    def _latest(self, history: History, room: int) -> mood.Latest:
        latest = mood.no_latest(len(history.owners), room)
        if room:
            mood.note_latest(history, self._average_row, latest)
        return latest

    def _vectors(self, solutions: Floats, latest: mood.Latest) -> Floats:
        if latest.size:
            mood.add_mood(latest, self._problem.fixed, self.snapshot.facts.newest_time, solutions)
        return as_vectors(self.kind, solutions, self.snapshot.facts.units)

    def _whole_history(self, at: Int64s) -> History:
        return self.side.histories(self.events.owners[at], self.events)

    @property
    def _latest_kept(self) -> int:
        return mood.LATEST * (self.kind == "user" and self.snapshot.facts.recipe.follows_mood)

    @property
    def _problem(self) -> Problem:
        return self.snapshot.problems[self.kind]

    @property
    def _average_row(self) -> int:
        return len(self._problem.fixed.table) - 1
