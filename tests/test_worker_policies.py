"""The worker's decisions that need no Kafka."""

import gc
import json
import logging

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldin import Ratings
from foldin.fold.state import State
from foldin.kafka.needs import topic_specs
from foldin.settings import Names, Settings
from foldin.store import Store
from foldin.times import NO_TIME
from foldin.wire.log import Entry, as_events, count_events, pack, unpack
from foldin_cli.logs import Lines
from foldin_stream.batch import Batch
from foldin_stream.events.decoding import Decoder
from foldin_stream.gaps import Gap
from foldin_stream.health import KAFKA, Health
from foldin_stream.pace import Pace
from foldin_stream.shards import Committed, Shards
from tests.helpers import FakeRecord


@given(st.integers(1, 10**6), st.lists(st.tuples(st.floats(0, 2), st.integers(0, 10**6))))
def test_republishing_never_exceeds_its_rate(rate, steps):
    pace, now, taken = Pace(rate), 100.0, 0
    for pause, fresh in steps:
        now += pause
        ready, more = pace.ready(now), pace.take(now, fresh)
        taken += more
        assert ready <= more <= max(2500, fresh)
        assert taken <= rate * (now - 100 + 1) + 1e-3
    assert pace.ready(now + 1.01)


def test_a_swap_gets_as_much_of_a_large_batch_as_fresh_ratings_do():
    assert Pace(50_000).take(100.0, 40_000) == 40_000


def test_only_a_stage_that_is_stuck_while_kafka_answers_fails_liveness():
    health = Health([KAFKA, "fold"], now=0)
    assert health.against_ready(0) == ["kafka: starting", "fold: starting"]
    health.report("fold", None, 0)
    health.report(KAFKA, "no answer", 1000)
    assert health.against_live(1000) == []
    health.report(KAFKA, None, 1299)
    assert (health.against_live(1299), health.against_ready(1299)) == (
        [],
        ["fold: held up for 1299 s"],
    )
    assert health.against_live(1301) == ["fold: stuck for 1301 s"]
    health.report("fold", None, 1301)
    assert health.against_live(1301) == health.against_ready(1301) == []


@pytest.mark.parametrize(
    ("since", "records", "times", "filled"),
    [
        (10, 3, [], False),
        (10, 3, [1, 2, 3, 4], False),
        (10, 3, [21, 22, 23, 24], False),
        (10, 3, [11, 12], False),
        (10, 3, [11, 12, 13], True),
        (10, 3, [15, 20], True),
        (10, None, [11, 12, 13], False),
        (NO_TIME, 3, [11, 12, 13], False),
        (10, 3, [NO_TIME] * 3, False),
    ],
)
def test_what_fills_a_gap(since, records, times, filled):
    assert Gap("ratings", [0], since, 20, records).is_filled_by(np.array(times, int)) == filled


@pytest.mark.parametrize(("replicas", "in_sync"), [(1, "1"), (2, "1"), (3, "2"), (5, "2")])
def test_topics_are_safe_as_created_and_not_with_less(replicas, in_sync):
    for spec in topic_specs(Names(), 16, replicas).values():
        assert (spec.config["min.insync.replicas"], spec.corrections(spec.config)) == (in_sync, {})
    log = topic_specs(Names(), 16, 3)["foldin.log"]
    risky = {"min.insync.replicas": "1", "unclean.leader.election.enable": "true"}
    assert log.corrections(log.config | risky) == {name: log.config[name] for name in risky}


@pytest.mark.parametrize("structured", [False, True])
def test_logs_hide_secrets(structured):
    lines, secret = Lines(), 'se"cr\\et'
    kafka = {"sasl.password": secret, "sasl.username": "ada", "ssl.key.pem": ""}
    lines.structured, lines.secrets = structured, Settings(kafka=kafka).secrets.values()
    line = lines.format(
        logging.makeLogRecord({"msg": "ada with %s", "args": (secret,), "model": 7})
    )
    if structured:
        assert json.loads(line).items() >= {"message": "ada with [hidden]", "model": 7}.items()
    else:
        assert line.endswith("ada with [hidden]")


@pytest.mark.parametrize(
    ("offsets", "fine"),
    [([], True), ([0, 1], True), ([1], False), ([0, 2], False), ([0, 0], False)],
)
def test_fold_notices_a_log_record_that_is_skipped_or_repeated(snapshot, tmp_path, offsets, fine):
    manifest = Store(tmp_path).promote(snapshot, None, 1, None)
    shards = Shards(manifest, State.of(snapshot), {0: Committed(5, None)}, "")
    assert shards.go_on_with([Entry(0, offset, None) for offset in offsets]) == fine


@pytest.mark.parametrize(("users", "events"), [(10_000, 600), (10, 2600)])
def test_a_batch_is_full_by_its_vectors_and_at_last_by_its_events(
    snapshot, tmp_path, users, events
):
    manifest = Store(tmp_path).promote(snapshot, None, 1, None)
    shards = Shards(manifest, State.of(snapshot), {0: Committed(0, None)}, "")
    batch = Batch(most_floats=1000 * (manifest.facts.recipe.rank + 16))
    for start in range(0, 10_000, 100):
        ratings = Ratings([n % users for n in range(start, start + 100)], ["i"] * 100, [1] * 100)
        entries = [unpack(FakeRecord(data)) for _, data in pack(ratings.stamped(0), 1)]
        if batch.is_full_with(entries, shards):
            break
    assert count_events(batch.entries) == 2 * events


def test_a_batch_leaves_nothing_for_the_collector(snapshot):
    decode = Decoder(Settings()).decode

    def batch():
        events, _ = decode(
            [FakeRecord(b'{"user": 1, "item": 1, "rating": 1}'), FakeRecord(b"?")], (1, 5), 0
        )
        records = [unpack(FakeRecord(data)).record for _, data in pack(events, 4)]
        State.of(snapshot).with_events(as_events(records))

    batch()
    gc.collect()
    batch()
    assert gc.collect() == 0
