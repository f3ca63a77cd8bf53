"""New vectors for the owners of a batch: from their histories or, for long ones, running sums."""

from collections.abc import Callable
from functools import partial
from itertools import chain
from operator import call
from typing import NamedTuple

import numpy as np

from foldin.arrays import Doubles, Floats, Int32s, Int64s
from foldin.compiled import compiled, in_parallel, split_into_jobs
from foldin.fold.layers import Layers, States
from foldin.fold.mood import LATEST, Latest, add_mood, no_latest, note_latest, too_few
from foldin.history import NO_HISTORY, Fields, History, blank, overlay_into, pairs_in_both, select
from foldin.ids import Kind
from foldin.snapshot import Snapshot, as_vectors, vectors_from
from foldin.solver.blocks import Counterparts, Rows
from foldin.solver.kernel import solve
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
    Solving(snapshot, kind, side, nothing, nothing.values, states, states).from_history(at)
    return states.vectors


class Solving(NamedTuple):
    """Fills in `after`. Throughout, `at` is positions among the owners of the events."""

    snapshot: Snapshot
    kind: Kind
    side: Layers
    events: History
    previous: Floats  # the ratings that the same pairs had
    before: States
    after: States

    def run(self) -> None:
        counts, rank = self.after.counts, self.snapshot.facts.recipe.rank
        short, at = _short_and_long(counts, self.after.changes, long_history(rank))
        if len(counts) == len(short) == 1:
            self.from_history(short)
            return
        kinds = [self._jobs(self.from_history, short, counts)]
        if len(at):
            summed = np.array([summary is not None for summary in self.before.summaries[at]])
            kinds.append(self._jobs(self._start_sums, at[~summed], counts))
            kinds.append(self._jobs(self._update_sums, at[summed], self.events.lengths + 4 * rank))
        if max(map(len, kinds)) > 1:
            in_parallel(call, [*chain(*reversed(kinds))])
        else:
            for job in chain(*kinds):
                job()

    def _jobs(
        self, work: Callable[[Int64s], None], at: Int64s, lengths: Int32s | Int64s
    ) -> list[Callable[[], None]]:
        if len(at) < 2:
            return [partial(work, at)] if len(at) else []
        costs = solve_costs(lengths[at].astype(np.int64), self.snapshot.facts.recipe.rank)
        return [partial(work, at[part]) for part in split_into_jobs(costs)]

    def from_history(self, at: Int64s) -> None:
        owners, problem = self.events.owners.take(at), self._problem
        _from_histories(
            self.side.base.history[:],
            self.side.since_snapshot(owners, self.events)[:],
            owners,
            problem.fixed[:],
            problem.penalty.packed,
            self.kind == "user",
            self._latest_kept,
            self.snapshot.facts.newest_time,
            self.after.vectors,
            at,
        )

    def _start_sums(self, at: Int64s) -> None:
        history, sums = self._whole_history(at), self._problem.zero_sums(len(at))
        self._problem.add(history.rows, sums)
        # Twice as many as count, so that a delete seldom calls for a look at the whole history.
        self._from_sums(at, sums, self._latest(history, 2 * self._latest_kept))

    def _update_sums(self, at: Int64s) -> None:
        sums, latest = (
            self._problem.zero_sums(len(at)),
            no_latest(len(at), 2 * self._latest_kept),
        )
        for array, parts in zip(
            (sums, latest), zip(*self.before.summaries[at], strict=True), strict=True
        ):
            array.reshape(-1)[:] = np.frombuffer(b"".join(parts), array.dtype)
        events = select(self.events, self.events.owners[at])
        replaced = self.events._replace(values=self.previous)
        self._problem.remove(select(replaced, events.owners).rows, sums)
        self._problem.add(events.rows, sums)
        if latest.size:
            note_latest(events, self._average_row, latest)
            if (short := too_few(latest)).any():
                latest[short] = self._latest(self._whole_history(at[short]), latest.shape[1])
        self._from_sums(at, sums, latest)

    def _from_sums(self, at: Int64s, sums: Doubles, latest: Latest) -> None:
        # As bytes: a view would keep the whole batch's arrays alive.
        summaries = ((own.tobytes(), few.tobytes()) for own, few in zip(sums, latest, strict=True))
        self.after.summaries[at] = np.fromiter(summaries, object, len(at))
        changed, solutions = self.after.changes[at] > 0, self._problem.solve_sums(sums)
        if latest.size:
            add_mood(latest, self._problem.fixed, self.snapshot.facts.newest_time, solutions)
        vectors = as_vectors(self.kind, solutions, self.snapshot.facts.units)
        self.after.vectors[at[changed]] = vectors[changed]

    def _latest(self, history: History, room: int) -> Latest:
        latest = no_latest(len(history.owners), room)
        if room:
            note_latest(history, self._average_row, latest)
        return latest

    def _whole_history(self, at: Int64s) -> History:
        return self.side.histories(self.events.owners[at], self.events)

    @property
    def _latest_kept(self) -> int:
        return LATEST * (self.kind == "user" and self.snapshot.facts.recipe.follows_mood)

    @property
    def _problem(self) -> Problem:
        return self.snapshot.problems[self.kind]

    @property
    def _average_row(self) -> int:
        return len(self._problem.fixed.table) - 1


@compiled
def _short_and_long(counts: Int32s, changes: Int32s, long: int) -> tuple[Int64s, Int64s]:
    """Sums are kept even while there is nothing to solve."""
    places, shorts, longs = np.empty((2, len(counts)), np.int64), 0, 0
    for at, count in enumerate(counts):
        places[0, shorts] = places[1, longs] = at
        shorts += 0 < count < long and changes[at] > 0
        longs += count >= long
    return places[0, :shorts], places[1, :longs]


@compiled
def _from_histories(
    stored: Fields,
    since: Fields,
    owners: Int32s,
    counterparts: tuple[Floats, int, float, float],
    prior: Floats,
    of_users: bool,
    latest_kept: int,
    newest_time: int,
    vectors: Floats,
    at: Int64s,
) -> None:
    """One call, since a single rating takes less time to solve than to pass between several."""
    fixed = Counterparts(*counterparts)
    whole = blank(owners, pairs_in_both(stored, since, owners))
    size = overlay_into(stored, since, whole[:])
    rows = Rows(whole.starts, whole.others[:size], whole.values[:size])
    solutions = solve(rows, fixed, prior, np.empty((0, 0)))[0]
    if latest_kept:
        latest = no_latest(len(owners), latest_kept)
        note_latest(whole, len(fixed.table) - 1, latest)
        add_mood(latest, fixed, newest_time, solutions)
    solved = vectors_from(of_users, solutions, fixed.mean, fixed.deviation)
    for own, place in enumerate(at):
        for column in range(solved.shape[1]):
            vectors[place, column] = solved[own, column]
