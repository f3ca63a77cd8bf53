"""What an operator sees and does: probes, status and dead letters."""

import json
import os
import sys

import pytest
from confluent_kafka import Producer

from benchmarks.workers import memory
from tests.helpers import LATER, as_tuples
from tests.integration.deployment import eventually
from tests.reference import expected_table


def test_probes_and_status_from_an_empty_store_to_a_published_model(empty, snapshot):
    worker = empty.start()
    empty.send(events := [("a", "i1", 5, LATER)])
    empty.send_bytes([b"{", b"{", b""])
    worker.answers("/readyz", 503, "fold: waiting for a first snapshot")
    worker.answers("/healthz", 200)

    def status_is(**expected):
        status = json.loads(empty.run("status", "--json"))
        assert {name: status[name] for name in expected} == expected
        return status

    letters = {"not_json": 2, "empty": 1}
    eventually(lambda: status_is(model=None, unfolded_records=2, dead_letters=letters))
    empty.store.promote(snapshot, None, 16, None)
    empty.wait_for_table(expected_table(snapshot, events), model=1)
    worker.answers("/readyz", 200)
    status = status_is(model=1, published_shards=16, unread_events=0, unfolded_records=0, gap=None)
    assert [member["shards"] for member in status["workers"]] == [list(range(16))]
    assert status["workers"][0]["name"].endswith(f"-{worker.process.pid}")

    worker.stop()  # and has left the group at once, not after the session timeout
    empty.send(events * 7)
    lines = empty.run("status").splitlines()[1:]
    assert [line for line in lines if not line.startswith("Verdict")] == [
        "Lag           7 event(s) to read, 0 log record(s) to fold",
        "Workers       none: run foldin stream",
        "Dead letters  1 empty",
        "              2 not_json",
    ]
    assert {"model": 1, "shards": list(range(16))}.items() <= next(
        line for line in worker.lines() if line["message"].startswith("folding")
    ).items()


def test_replayed_dead_letters_keep_their_times(trained, snapshot):
    trained.start()
    untimed = [{"user": user, "item": "x", "rating": 9} for user in "ab"]
    trained.send_bytes([*map(json.dumps, untimed), "\x1b[2J"], timestamp=LATER * 1000)
    trained.send(later := [("a", "x", 2, LATER + 1)] * 3)
    trained.wait_for_table(expected_table(snapshot, later), model=1)

    summary = trained.run("dlq").splitlines()
    assert [line.split()[:2] for line in summary[1:]] == [["off_scale", "2"], ["not_json", "1"]]
    assert "2023-11-14T22:13:20Z  the rating 9 is outside" in summary[1]
    assert "\\x1b[2J" in trained.run("dlq", "--reason", "not_json")
    assert trained.run("dlq", "--replay").startswith("Replayed 0 event(s). 3 are still")

    trained.configure("model.scale = [0, 10]")
    assert trained.run("dlq", "--replay").startswith("Replayed 2 event(s). 1 are still")
    (left,) = map(json.loads, trained.run("dlq", "--json").splitlines())
    assert (left["value"], left["timestamp"]) == ("\x1b[2J", LATER * 1000)
    trained.run("retrain")
    stored = [event for event in as_tuples(trained.store.open().events()) if event[1] == "x"]
    assert sorted(stored) == [("a", "x", 2, LATER + 1), ("b", "x", 9, LATER)]


def test_the_largest_inputs_fit_in_dead_letters(trained):
    largest = 5_000_000
    trained.remake_topic("ratings", 1, config={"max.message.bytes": largest})
    values = os.urandom(largest - 100), b"compressed " * 5_000_000
    for value, codec in zip(values, ("none", "gzip"), strict=True):
        producer = Producer(
            trained.client | {"message.max.bytes": 10**9, "compression.type": codec}
        )
        producer.produce(f"{trained.prefix}ratings", value)
        assert producer.flush(60) == 0
    trained.start()

    def both_arrived():
        assert [hash(letter.value()) for letter in trained.dead_letters.read()] == [
            *map(hash, values)
        ]

    eventually(both_arrived)
    assert {dict(r.headers())["foldin.reason"] for r in trained.dead_letters.read()} == {
        b"too_large"
    }


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_backlog_of_a_gigabyte_is_not_held_in_memory(trained, snapshot):
    def peak(worker):
        return memory(worker.process)["peak"]

    worker = trained.start()
    trained.wait_for_table(expected_table(snapshot, []), model=1)
    idle = peak(worker)
    worker.stop()
    event = {"user": "a", "item": "x", "rating": 4, "timestamp": LATER, "review": "x" * 100_000}
    trained.send_bytes([json.dumps(event)] * 10_000)
    worker = trained.start()

    def all_read():
        assert worker.metric("foldin_events_total") == 10_000

    eventually(all_read)
    assert peak(worker) - idle < 400e6


def test_no_offset_is_committed_for_a_backlog_that_the_log_refuses(trained):
    refusing = {"message.timestamp.before.max.ms": "0", "retention.ms": "-1"}
    trained.create_topic("foldin.log", 4, config=refusing)
    trained.send([(f"u{n}", "i1", 4, LATER) for n in range(50_000)])
    trained.start().stops_saying("could not write")
    assert json.loads(trained.run("status", "--json"))["unread_events"] == 50_000
