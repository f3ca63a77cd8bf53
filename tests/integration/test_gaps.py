"""Events that are gone before intake has read them."""

import json
import signal

import pytest
from confluent_kafka import TopicPartition

from tests.helpers import LATER, as_ratings, write_csv
from tests.integration.deployment import RATINGS_PARTITIONS
from tests.reference import expected_table

WAYS_ON = "foldin train FILE", "foldin accept-gap"


def minutes(first, last):
    """An event a minute, from 2023-11-14T22:13:20Z on. They are dealt over three partitions."""
    return [(f"user {n}", "i1", 1 + n % 5, LATER + 60 * n) for n in range(first, last)]


def expire(deployment, offset):
    topic = f"{deployment.prefix}ratings"
    partitions = [TopicPartition(topic, at, offset) for at in range(RATINGS_PARTITIONS)]
    for deleted in deployment.admin.delete_records(partitions).values():
        deleted.result()


def expire_offsets(deployment):
    group = f"{deployment.prefix}foldin.intake"
    deployment.admin.delete_consumer_groups([group])[group].result()


@pytest.fixture
def worker(trained, snapshot):
    """One that has read minutes 0 to 2."""
    worker = trained.start()
    trained.send(minutes(0, 3))
    trained.wait_for_table(expected_table(snapshot, minutes(0, 3)), model=1)
    return worker


def test_a_gap_is_named_after_the_offsets_expired_until_a_backfill(trained, worker, tmp_path):
    worker.stop()
    trained.send(minutes(3, 12))
    expire(trained, 3)
    expire_offsets(trained)
    span = "6 record(s)", "from 2023-11-14T22:13:20Z up to 2023-11-14T22:24:20Z"
    trained.start().stops_saying(*span, *WAYS_ON)

    trained.run("train", write_csv(tmp_path / "half.csv", as_ratings(minutes(3, 6))))
    assert span[1] in json.loads(trained.run("status", "--json"))["gap"]
    trained.run("train", write_csv(tmp_path / "rest.csv", as_ratings(minutes(6, 9))))
    trained.start()
    trained.wait_for_table(expected_table(trained.store.open(), minutes(0, 12)), model=3)


def test_expired_offsets_alone_are_no_gap_and_repeat_nothing(trained, snapshot, worker):
    worker.stop()
    expire(trained, 1)
    expire_offsets(trained)
    worker = trained.start()
    trained.send(minutes(3, 6))
    trained.wait_for_table(expected_table(snapshot, minutes(0, 6)), model=1)
    assert worker.metric("foldin_events_total") == 3
    assert trained.run("accept-gap") == "There is no gap.\n"


def test_files_from_before_a_gap_do_not_fill_it_whatever_their_times(trained, snapshot):
    old = [
        (f"user {user}", "old", 3, 1_600_000_000 + user) for user in range(9)
    ]  # as the trained ones
    worker = trained.start()
    trained.send(old[:3])
    trained.wait_for_table(expected_table(snapshot, old[:3]), model=1)
    worker.process.send_signal(signal.SIGSTOP)
    trained.send_bytes([b"x" * 900_000] * 24)  # more than a fetch that is under way can take
    trained.send(old[3:])
    expire(trained, 10)
    worker.process.send_signal(signal.SIGCONT)
    worker.stops_saying("expired or were deleted unread", *WAYS_ON)


def test_a_topic_made_again_stops_the_worker_until_the_loss_is_accepted(trained, snapshot, worker):
    trained.remake_topic("ratings", RATINGS_PARTITIONS)
    worker.stops_saying("was made again", "from 2023-11-14T22:13:20Z", *WAYS_ON)
    trained.renew_producer()
    trained.send(minutes(20, 29))  # past the old offsets, where a consumer would notice nothing
    expire_offsets(trained)
    trained.start().stops_saying("was made again", "up to 2023-11-14T22:33:20Z")

    assert "Accepted" in trained.run("accept-gap")
    trained.start()
    trained.wait_for_table(expected_table(snapshot, minutes(0, 3) + minutes(20, 29)), model=1)


def test_a_first_start_needs_files_that_reach_what_the_topic_still_has(trained, tmp_path):
    trained.send(minutes(0, 9))
    expire(trained, 1)
    trained.start().stops_saying("from 2020-09-13T16:36:39Z up to 2023-11-14T22:18:20Z", *WAYS_ON)
    trained.run("train", write_csv(tmp_path / "export.csv", as_ratings(minutes(0, 7))))
    trained.start()
    trained.wait_for_table(expected_table(trained.store.open(), minutes(0, 9)), model=2)


def test_a_first_start_whose_files_overlap_the_topic_goes_ahead(empty, ratings, tmp_path):
    empty.send(minutes(0, 9))
    expire(empty, 1)
    files = write_csv(tmp_path / "a", ratings), write_csv(tmp_path / "b", as_ratings(minutes(0, 7)))
    empty.run("train", *files, "--rank", 4, "--sweeps", 1)
    empty.start()
    empty.wait_for_table(expected_table(empty.store.open(), minutes(0, 9)), model=1)
