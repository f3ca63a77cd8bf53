"""Fold-in's state against the float64 reference: a pure function of the set of events."""

from zlib import crc32

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldin.events import FOLD_IN_START
from foldin.fold.directory import Directory
from foldin.fold.solving import long_history
from foldin.fold.state import State
from foldin.grouping import last_words
from foldin.ids import KINDS, Ids
from foldin.index import UNKNOWN, Index
from foldin.packed import PackedNames, packed
from foldin.recipe import Recipe
from foldin.sharding import shards_of
from foldin.solver.problem import Problem
from foldin.training import snapshot_of
from tests.helpers import LATER, as_ratings, as_tuples, random_events
from tests.reference import expected_table


class Topic:
    """Applies batches, and keeps what the stream would have published."""

    def __init__(self, snapshot):
        self.state, self.table = State.of(snapshot), {}
        for kind in KINDS:
            self._publish(kind, self.state.all_rows(kind))

    def apply(self, events):
        keys = []
        for kind in KINDS:
            self.state, step = self.state.apply(kind, events)
            keys += self._publish(kind, step.events.owners[step.moved]) if step else []
        return keys

    def _publish(self, kind, rows):
        _, ids, vectors, counts = self.state.vectors(kind, rows)
        keys = [f"{kind}:{name}" for name in ids]
        self.table |= dict(zip(keys, zip(vectors, counts, strict=True), strict=True))
        return keys

    def assert_is(self, expected, tolerance=2e-5):
        live = {key: entry for key, entry in self.table.items() if entry[1]}
        assert {key: count for key, (_, count) in live.items()} == {
            key: count for key, (_, count) in expected.items()
        }
        ours, theirs = ([table[key][0] for key in expected] for table in (live, expected))
        np.testing.assert_allclose(ours, theirs, atol=tolerance)


def stamped(events):
    return as_ratings(events).stamped(FOLD_IN_START)


@given(st.integers(0, 999), st.integers(1, 400), st.integers(1, 12))
def test_order_batching_and_duplicates_make_no_difference(ratings, snapshot, seed, count, batches):
    random = np.random.default_rng(seed)
    events = random_events(random, count)
    # Pairs of the snapshot: stale events, changes, deletes and the same rating again.
    for user, item, value, time in as_tuples(ratings[random.integers(0, 30, 25)]):
        events.append(
            (user, item, random.choice([value, value, 1.0, None]), time + random.integers(-2, 4))
        )
    arrivals = np.concatenate([np.arange(len(events)), random.integers(0, len(events), count // 3)])
    topic = Topic(snapshot)
    for batch in np.array_split(random.permutation(arrivals), batches):
        topic.apply(stamped(events).take(batch))
    topic.assert_is(expected_table(snapshot, events))


@pytest.mark.parametrize(
    "changes", [{"settled_after": None}, {"plain": True}, {"rank": 50}, {"recency": False}]
)
def test_other_recipes(ratings, changes):
    recipe = Recipe(rank=8, sweeps=3).changed(**changes)
    snapshot = snapshot_of(ratings, recipe)
    events, topic = random_events(np.random.default_rng(0), 1500), Topic(snapshot)
    for batch in np.split(np.arange(1500), 15):
        topic.apply(stamped(events).take(batch))
    topic.assert_is(expected_table(snapshot, events))


def test_what_was_replayed_unsolved_is_right_after_its_next_event(snapshot):
    events = random_events(np.random.default_rng(0), 600)
    events += [("heavy", f"i{n}", 1 + n % 5, LATER - n) for n in range(2 * long_history(8))]
    topic, later = Topic(snapshot), random_events(np.random.default_rng(1), 99, LATER + 600)
    topic.apply(stamped(events))
    topic.state = State.of(snapshot)
    for kind in KINDS:
        located = topic.state.locate(kind, stamped(events))
        topic.state, _ = topic.state.apply_located(kind, located, solve=False)
    topic.apply(stamped(later := [*later, ("heavy", "i0", None, LATER + 1)]))
    topic.assert_is(expected_table(snapshot, events + later))


@given(*[st.lists(st.text("ab\0é😀", min_size=1, max_size=4), unique=True)] * 2)
def test_the_index_finds_what_a_list_would(known, asked):
    rows = Index.of(packed(known)).find(Ids.listed(asked))
    assert rows.tolist() == [known.index(name) if name in known else UNKNOWN for name in asked]
    assert list(PackedNames(packed(asked))) == asked


@given(st.lists(st.lists(st.text("u1\0ÿ😀", min_size=1, max_size=3), max_size=30), max_size=6))
def test_newcomers_get_the_next_rows_and_shards_are_crc32(snapshot, batches):
    directory, every = Directory(snapshot.sides["user"]), list(snapshot.sides["user"].ids)
    for batch in batches:
        found = [every.index(name) if name in every else UNKNOWN for name in batch]
        assert directory.find(Ids.listed(batch)).tolist() == found
        every += [name for name in dict.fromkeys(batch) if name not in every]
        rows = directory.enter(Ids.listed(batch))
        assert (rows.tolist(), directory.ids(rows)) == (list(map(every.index, batch)), batch)
        assert shards_of(batch, 999).tolist() == [crc32(n.encode()) * 999 >> 32 for n in batch]


@pytest.mark.parametrize("with_times", [True, False])
@pytest.mark.parametrize(("owner_step", "other_step"), [(1, 1), (3_000_000, 1), (0, 3_000_000)])
def test_grouping_on_threads_keeps_the_last_words(with_times, owner_step, other_step):
    random, size = np.random.default_rng(0), 400_000
    owners, others = random.integers(0, 700, (2, size), np.int32)
    owners, others = 5 + owners * owner_step, others * other_step
    rows, same = np.arange(size), np.broadcast_to(np.int64(7), size)
    times, origins = (random.integers(3, size=size), -rows) if with_times else (same, same)
    history = last_words(owners, others, rows.astype(np.float32), times, origins)
    order = np.lexsort((origins, times, others, owners))
    pairs = owners[order].astype(np.int64) << 32 | others[order]
    last = order[np.append(np.diff(pairs) != 0, True)]
    expected = (column[last] for column in (owners, others, rows, times, origins))
    assert all(map(np.array_equal, (history.owner_of_each(), *history[2:]), expected))


def test_three_ratings_by_one_user_in_one_batch_are_one_update(snapshot):
    events, topic = [("a", f"i{n}", n, LATER) for n in (1, 2, 5)], Topic(snapshot)
    assert topic.apply(stamped(events)).count("user:a") == 1
    topic.assert_is(expected_table(snapshot, events))


def test_a_settled_item_keeps_its_vector_and_count(snapshot):
    items = snapshot.sides["item"]
    settled = items.ids[np.flatnonzero(items.counts >= 90)[0]]
    assert Topic(snapshot).apply(stamped([("a", settled, 1, LATER)])) == ["user:a"]


def test_events_that_change_nothing_publish_nothing(ratings, snapshot):
    user, item, value, time = as_tuples(ratings[:1])[0]
    for event in (user, item, value, LATER), (user, item, 0.5, time - 1), (user, "?", None, LATER):
        assert Topic(snapshot).apply(stamped([event])) == []


def test_long_histories_stay_exact_as_they_grow_churn_and_shrink(snapshot):
    random, size = np.random.default_rng(1), 3 * long_history(8)
    pairs = [("heavy", f"i{n}") for n in range(size)] + [(f"u{n}", "hit") for n in range(size)]
    events, topic = [], Topic(snapshot)
    for share_deleted in (0, 0.2, 0.2, 0.97, 0):
        for batch in np.array_split(random.permutation(len(pairs)), 25):
            values = [
                None if random.random() < share_deleted else random.integers(1, 6) for _ in batch
            ]
            new = [
                (*pairs[at], value, LATER + len(events))
                for at, value in zip(batch, values, strict=True)
            ]
            events += new
            topic.apply(stamped(new))
        topic.assert_is(expected_table(snapshot, events))


@given(st.integers(0, 999), st.sampled_from([1, 3, 10**6]))
def test_the_latest_of_a_long_history_survive_deletes_ties_and_late_events(snapshot, seed, moments):
    random, size = np.random.default_rng(seed), long_history(8) + 200
    events = [("heavy", f"i{n}", 1 + n % 5, LATER + n % moments) for n in range(size)]
    topic = Topic(snapshot)
    topic.apply(stamped(events))
    for count in random.integers(1, 50, 8):
        for n in random.integers(size - 120, size + 20, count).tolist():
            time = LATER + (n + random.integers(0, 3)) % moments
            events.append(("heavy", f"i{n}", random.choice([None, None, 1, 5]), time))
        topic.apply(stamped(events).take(np.arange(len(events) - count, len(events))))
    topic.assert_is(expected_table(snapshot, events))


@pytest.mark.parametrize("kind", KINDS)
def test_the_solver_sees_one_event_not_a_history_of_100_000(snapshot, kind, monkeypatch):
    def events(others, time):
        pairs = (("heavy", other) if kind == "user" else (other, "heavy") for other in others)
        return stamped([(*pair, 4, time) for pair in pairs])

    state, _ = State.of(snapshot).apply(kind, events(range(100_000), LATER))
    seen = []
    for name in ("solve", "add", "remove"):
        real = getattr(Problem, name)

        def spy(self, rows, *rest, real=real):
            seen.append(len(rows.values))
            return real(self, rows, *rest)

        monkeypatch.setattr(Problem, name, spy)
    state, step = state.apply(kind, events(["one more"], LATER + 1))
    assert state.vectors(kind, step.events.owners).counts.tolist() == [100_001]
    assert seen == [1, 1]


@given(
    st.lists(
        st.tuples(*[st.sampled_from([0, 1, 2, 2**31 - 2])] * 2, st.integers(-2, 2)), max_size=40
    )
)
def test_last_words_are_those_with_the_greatest_stamp(events):
    owners, others, times = np.array(events, np.int64).reshape(-1, 3).T
    order = np.arange(len(events))
    history = last_words(
        owners.astype(np.int32),
        others.astype(np.int32),
        order.astype(np.float32),
        times.copy(),
        order,
    )
    by_stamp = sorted((time, row, owner, other) for row, (owner, other, time) in enumerate(events))
    expected = {(owner, other): row for _, row, owner, other in by_stamp}
    pairs = zip(history.owner_of_each(), history.others, strict=True)
    assert list(zip(pairs, history.values, strict=True)) == sorted(expected.items())
