"""Scoring, the sums, the verdict and the reports."""

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.drift import CHANGES, caught_after, verdicts, world
from foldin import Ratings
from foldin.drift.reference import SEGMENTS
from foldin.drift.scoring import Scorer
from foldin.drift.window import Window
from foldin.events import FOLD_IN_START
from foldin.fold.state import State
from foldin.ids import KINDS
from foldin.model import Model
from foldin.wire.reports import decode_report, encode_report
from foldin.wire.stats import Pulse, Retrainer, decode_stats, encode_stats
from foldin_stream.reporting import Reporter
from tests.helpers import LATER, as_ratings


def unique_ratings(seed, count, users=(380, 430), items=(250, 330), first_time=LATER):
    """Of known and new ids, and with values that no earlier rating has."""
    random = np.random.default_rng(seed)
    pairs = {(random.integers(*users), random.integers(*items)) for _ in range(count)}
    return as_ratings(
        (f"u{user}", f"i{item}", random.uniform(1, 5), first_time + at)
        for at, (user, item) in enumerate(sorted(pairs))
    )


def scored(state, ratings, kinds=("user",), model=1):
    after, steps = state, {}
    for kind in kinds:
        after, step = after.apply(kind, ratings.stamped(FOLD_IN_START))
        steps |= {kind: step} if step else {}
    return after, decode_stats(encode_stats(Scorer(model, state.snapshot).scored(state, steps)))


def drift_of(snapshot, *batches):
    window = Window()
    for offset, batch in enumerate(batches):
        window.add(offset, batch)
    return window.drift(snapshot.facts)


@pytest.mark.parametrize("replayed", [False, True])
def test_errors_are_those_of_the_live_user_and_the_snapshots_item(snapshot, model, replayed):
    first, second = unique_ratings(0, 900), unique_ratings(1, 900, first_time=LATER + 1000)
    state, _ = scored(State.of(snapshot), first)
    live = Model(state).predict(second.users, second.items)  # its items have not moved
    if replayed:
        state = State.of(snapshot)
        located = state.locate("user", first.stamped(FOLD_IN_START))
        state, _ = state.apply_located("user", located, solve=False)
    drift = drift_of(snapshot, scored(state, second)[1])

    new_user, new_item = (
        ~np.isin(list(second.stamped(0).ids(k)), snapshot.sides[k].ids) for k in KINDS
    )
    for at, segment in enumerate(SEGMENTS):
        own, found = 2 * new_user + new_item == at, drift.segments[segment]
        assert found.ratings == own.sum() > 0
        for errors, predicted in (
            (found.live, live),
            (found.frozen, model.predict(second.users, second.items)),
        ):
            off = (second.values - predicted)[own]
            expected = np.sqrt(np.mean(off**2)), np.abs(off).mean(), off.mean()
            assert msgspec.structs.astuple(errors) == pytest.approx(expected, abs=1e-4)
    assert drift.shares["new_users"] == pytest.approx(new_user.mean())
    assert drift.shares["new_items"] == pytest.approx(new_item.mean())


def test_repeats_deletes_and_late_events_are_not_scored(snapshot):
    state, _ = scored(
        State.of(snapshot), once := as_ratings([("a", "i1", 4, LATER), ("a", "i2", 4, LATER)])
    )
    others = [("a", "i1", 4, LATER + 1), ("a", "i2", 1, LATER - 1), ("a", "i3", None, LATER)]
    assert (
        drift_of(snapshot, scored(state, once)[1], scored(state, as_ratings(others))[1]).overall
        is None
    )


@given(st.integers(0, 99), st.integers(381, 429))
def test_workers_sums_add_up(snapshot, seed, boundary):
    ratings = unique_ratings(seed, 200)
    low = np.array([int(user[1:]) < boundary for user in ratings.users])
    whole, *shares = (
        scored(State.of(snapshot), own)[1] for own in (ratings, ratings[low], ratings[~low])
    )
    one, two = drift_of(snapshot, whole), drift_of(snapshot, *shares)
    assert two.overall.ratings == one.overall.ratings == len(ratings)
    assert two.overall.live.rmse == pytest.approx(one.overall.live.rmse, rel=1e-5)
    assert (two.level_shares, two.tier_shares) == (one.level_shares, one.tier_shares)


def test_movement_is_the_change_in_predicted_ratings(snapshot):
    ratings = Ratings(
        ["u1"] * 60 + ["u2", "new"], [f"i{n}" for n in range(62)], [0.6] * 62, [LATER] * 62
    )
    state, batch = scored(State.of(snapshot), ratings, KINDS)
    row = np.array([snapshot.sides["user"].ids.index("u1")], np.int32)
    change = state.vectors("user", row).vectors[0] - snapshot.vectors["user"][row[0]]
    farthest = drift_of(snapshot, batch).farthest
    assert list(farthest["user"]) == ["u1", "u2"]
    expected = np.sqrt(np.mean((snapshot.vectors["item"] @ change) ** 2))
    assert farthest["user"]["u1"] == pytest.approx(expected, rel=1e-4)
    assert farthest["item"]


@pytest.fixture(scope="module", params=[False, True], ids=["random order", "bursts"])
def setting(request):
    return world(0, request.param, events=50_000, trained=150_000)


def test_a_stationary_stream_is_healthy(setting):
    snapshot, stream = setting
    levels = [verdict.level for verdict in verdicts(snapshot, stream[:25_000])]
    assert (levels[0], levels[-1], "drift" in levels) == ("too_little_data", "healthy", False)


@pytest.mark.parametrize("change", CHANGES)
def test_drift_is_caught_within_5000_events(setting, change):
    assert caught_after(*setting, CHANGES[change], seed=0)


def test_one_users_burst_is_no_drift(setting):
    snapshot, stream = setting
    burst = Ratings(["bot"] * 3000, [f"spam {n}" for n in range(3000)], [0.5] * 3000)
    assert "drift" not in {
        v.level for v in verdicts(snapshot, Ratings.joined([stream[:5000], burst]))
    }


def pulse(worker, time, model=1, **done):
    return Pulse(worker, time, 2.0, model, {"intake": 5.0}, done)


def test_the_next_reporter_goes_on_where_the_last_one_stopped(snapshot):
    batches = [scored(State.of(snapshot), unique_ratings(seed, 1500))[1] for seed in range(9)]
    news = [
        pulse("a", 0, dead_letters={"empty": 2}),
        *batches,
        pulse("a", 0, dead_letters={"empty": 3}),
    ]
    first = Reporter(lambda _: snapshot.facts, None)
    for offset, record in enumerate(news[:-2]):
        first.add(offset, record)
        last = decode_report(encode_report(first.report(0)))
    assert 5000 <= last.drift.overall.ratings < 6500
    second = Reporter(lambda _: snapshot.facts, last)
    for offset, record in list(enumerate(news))[last.window_from :]:
        second.add(offset, record)
        if offset >= last.read_to:
            first.add(offset, record)
    ours, theirs = second.report(0), first.report(0)
    assert (ours.drift.overall.ratings, ours.window_from) == (
        theirs.drift.overall.ratings,
        theirs.window_from,
    )
    assert ours.pipeline.dead_letters == {"empty": 3}


def test_a_report_adds_up_living_workers_and_starts_afresh_with_each_model(snapshot):
    reporter, batch = (
        Reporter(lambda _: snapshot.facts, None),
        scored(State.of(snapshot), unique_ratings(0, 900))[1],
    )
    buckets = {"0.02": 1, "0.03": 3, "0.05": 4, "+Inf": 4} | {
        str(float(n)): 4 for n in (0.1, 0.2, 0.5, 1, 2, 5, 15, 60, 300, 3600)
    }
    news = [batch, Retrainer(0, True, "x"), pulse("gone", 0, events={"": 99})]
    news += [pulse(name, 60_000, events={"": 10}, latency_seconds_bucket=buckets) for name in "ab"]
    for offset, record in enumerate(news):
        reporter.add(offset, record)
    report = reporter.report(60_000)
    assert (report.pipeline.workers, report.pipeline.events_a_second, report.retrainer) == (
        2,
        10,
        None,
    )
    assert (report.pipeline.lag, report.pipeline.latency["p50"]) == ({"intake": 10}, 0.025)
    assert report.drift.verdict.level != "too_little_data"
    for offset, record in enumerate([pulse("a", 60_000, model=2), batch], len(news)):
        reporter.add(offset, record)
    assert reporter.report(60_000).drift.verdict.reason.endswith("and has 0.")
