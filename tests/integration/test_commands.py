import json
import os
import re
import signal
import socket
import subprocess
from functools import partial

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from foldin import FoldinError
from foldin.store import Store
from foldin_cli.broker import jars
from foldin_cli.broker.server import free_port
from foldin_cli.processes import child_process
from tests.helpers import FOLDIN, LATER, as_tuples, assert_one_line_error, run_foldin, write_csv
from tests.integration.deployment import eventually
from tests.reference import expected_table


def test_from_an_empty_store_by_produce_retrain_and_tail(empty, ratings, tmp_path):
    assert "15,000" in empty.run("produce", write_csv(tmp_path / "ratings.csv", ratings))
    worker = empty.start()
    eventually(lambda: worker.has_logged("waiting for a first snapshot"))

    def all_logged():
        assert worker.metric("foldin_events_total") == len(ratings)

    eventually(all_logged)
    empty.run("retrain", "--rank", 4)
    snapshot = empty.store.open()
    assert sorted(as_tuples(snapshot.events())) == sorted(as_tuples(ratings))
    table = empty.wait_for_table(expected_table(snapshot, []), model=1)

    lines = empty.run("tail", "--from-start", "--json", "--limit", len(table)).splitlines()
    assert {f"{u['kind']}:{u['id']}": u for u in map(json.loads, lines)} == table
    assert re.match(r"(user|item):\w+ +model 1 ", empty.run("tail", "--from-start", "--limit", 1))


def test_retrain_if_due_waits_for_enough_new_ratings(trained, snapshot, tmp_path):
    (tmp_path / "foldin.toml").write_text("retrain_after = 0.01\ncool_down_minutes = 0")
    trained.start()
    events = [("a", f"new {n}", 3, LATER) for n in range(150)]
    for start, end, model in (0, 149, 1), (149, 150, 2):
        trained.send(events[start:end])
        trained.wait_for_table(expected_table(snapshot, events[:end]), model=1)
        trained.run("retrain", "--if-due", "--config", tmp_path / "foldin.toml")
        assert trained.store.newest() == model


def test_another_store_is_refused(trained, snapshot, tmp_path):
    worker = trained.start()
    trained.wait_for_table(expected_table(snapshot, []), model=1)
    worker.stop()
    other = Store(tmp_path / "other")
    other.promote(snapshot, None, 4, None)
    for store in other.root, tmp_path / "not mounted":
        trained.start("--store", store).stops_saying("use the store that they came from")


def test_ctrl_c_stops_the_demos_broker_and_removes_its_files(tmp_path):
    env = os.environ | {"TMPDIR": str(tmp_path), "PYTHONUNBUFFERED": "1"}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    with subprocess.Popen([*FOLDIN, "demo"], env=env, preexec_fn=heed, **output) as demo:
        seen = ""
        while "3. " not in seen and demo.poll() is None:
            seen += demo.stdout.readline()
        demo.send_signal(signal.SIGINT)
        assert "Traceback" not in demo.communicate()[0]
    assert demo.returncode == 130
    assert not list(tmp_path.glob("foldin-demo-*"))
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", re.search(r"127.0.0.1:(\d+)", seen)[1]))


def test_the_broker_keeps_its_data_across_a_restart(tmp_path):
    port, log = free_port(), tmp_path / "output"
    command = [*FOLDIN, "broker", "--port", str(port), "--dir", str(tmp_path / "my kafka")]
    client = {"bootstrap.servers": f"127.0.0.1:{port}"}

    def ready():
        assert "Kafka is ready" in log.read_text()

    with child_process(command, log) as broker:
        eventually(ready)
        assert_one_line_error(run_foldin("broker", "--port", port, cwd=tmp_path), "in use")
        producer = Producer(client)
        producer.produce("kept", "hello")
        assert producer.flush(30) == 0
        del producer
    assert broker.returncode == 0
    with child_process(command, log):
        eventually(ready)
        consumer = Consumer(client | {"group.id": "reader"})
        consumer.assign([TopicPartition("kept", 0, 0)])
        assert consumer.poll(30).value() == b"hello"
        consumer.close()


def test_a_jar_is_used_only_with_its_pinned_hash(tmp_path, monkeypatch):
    monkeypatch.setenv("FOLDIN_CACHE", str(tmp_path))
    jar = next(jar for jar in jars.pinned_jars() if jar.artifact == "slf4j-simple")
    with pytest.raises(FoldinError, match="pinned SHA-256"):
        jars.fetch([jar._replace(sha256="0" * 64)])
    assert not list(tmp_path.rglob("*.*"))
    (tmp_path / "jars" / jar.name).write_text("altered")
    assert jar.matches(jars.fetch([jar])[0].read_bytes())
