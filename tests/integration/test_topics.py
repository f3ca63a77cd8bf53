"""Our own topics: how they are made, and what happens when they are unsafe, foreign or gone."""

import json
import sys

import pytest
from confluent_kafka.admin import ConfigResource

from foldin.store import LogPosition
from tests.helpers import LATER, assert_one_line_error, run_foldin
from tests.integration.deployment import Reader, eventually
from tests.reference import expected_table

EVENTS = [("a", "i1", 5, LATER), ("b", "x", 1, LATER)]


def test_topics_are_created_as_foldin_topics_prints_them(trained):
    trained.start().answers("/readyz", 200)
    printed = json.loads(trained.run("topics", "--json", "--replicas", 1))["topics"]
    own = {topic.pop("name"): topic for topic in printed[1:]}
    commands = trained.run("topics")
    for name, topic in own.items():
        resource = ConfigResource("topic", name)
        config = trained.admin.describe_configs([resource])[resource].result()
        assert {setting: config[setting].value for setting in topic["config"]} == topic["config"]
        assert len(trained.admin.list_topics(name).topics[name].partitions) == topic["partitions"]
        assert f"--topic {name} --partitions {topic['partitions']} " in commands
    assert own[f"{trained.prefix}foldin.log"]["config"]["retention.ms"] == "-1"
    assert own[f"{trained.prefix}factors"]["config"]["cleanup.policy"] == "compact"


def test_unsafe_topics_are_refused_with_every_fix_at_once(trained):
    trained.create_topic("foldin.log", 4)
    trained.create_topic("ratings.dlq", 1, config={"retention.ms": "-1"})
    trained.create_topic("factors", 3, config={"cleanup.policy": "compact,delete"})
    trained.start().stops_saying(
        f"--topic {trained.prefix}foldin.log --add-config retention.ms=-1",
        f"--topic {trained.prefix}ratings.dlq --add-config max.message.bytes=",
        f"--topic {trained.prefix}factors --add-config cleanup.policy=compact",
        "has 3 partitions but needs one for each of the 4 shards",
    )


def test_a_store_of_another_log_is_refused_until_it_is_moved(trained, snapshot):
    trained.store.promote(snapshot, trained.store.current(), 4, LogPosition("gone", [9] * 4))
    trained.start().stops_saying("belongs to another log", "foldin retrain --new-log")
    assert_one_line_error(run_foldin("retrain", *trained.options), "belongs to another log")
    trained.run("retrain", "--new-log")
    trained.start()
    trained.send(EVENTS)
    trained.wait_for_table(expected_table(trained.store.open(), EVENTS), model=3)
    assert trained.store.current().facts.ratings == snapshot.facts.ratings


@pytest.mark.parametrize("names", [["factors"], ["factors", "foldin.log"]])
def test_deleted_topics_are_made_and_filled_again(trained, snapshot, names):
    worker = trained.start()
    trained.send(EVENTS)
    trained.wait_for_table(expected_table(snapshot, EVENTS), model=1)
    worker.stop()
    for name in names:
        trained.delete_topic(name)
    trained.start().answers("/readyz", 200)
    trained.factors = Reader(trained.client, f"{trained.prefix}factors", trained.cleanup)
    trained.wait_for_table(expected_table(snapshot, EVENTS), model=1)


def test_a_worker_whose_old_client_will_not_close_replaces_itself(trained, snapshot):
    stuck = """
import time
from foldin_cli.main import main
from foldin_stream import worker
worker._FINISHING_SECONDS = worker._LEAVING_SECONDS = 1
worker.Monitor.close = lambda self: self._stop.is_set() and time.sleep(999)
main()"""
    worker = trained.start(launcher=[sys.executable, "-c", stuck])
    trained.wait_for_table(expected_table(snapshot, []), model=1)
    trained.remake_topic("foldin.stats", 1)
    eventually(lambda: worker.has_logged("starting over as a new process"))
    trained.send(EVENTS)
    trained.wait_for_table(expected_table(snapshot, EVENTS), model=1)
    assert worker.log.read_text().count("publishing to") == 2
