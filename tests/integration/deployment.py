"""foldin as its users meet it: commands, and a plain confluent-kafka producer and consumer."""

import itertools
import json
import time
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic
from prometheus_client.parser import text_string_to_metric_families

from foldin.store import Store
from foldin_cli.broker.server import free_port
from foldin_cli.processes import child_process
from tests.helpers import FOLDIN, run_foldin

RATINGS_PARTITIONS = 3


def eventually(check, seconds=90):
    """Run until it stops failing; then give what it returns."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return check()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.1)


class Reader:
    """Everything committed to a topic so far."""

    def __init__(self, bootstrap, topic, cleanup):
        self.consumer = Consumer(
            {
                "bootstrap.servers": bootstrap,
                "group.id": uuid.uuid4().hex,
                "isolation.level": "read_committed",
                "auto.offset.reset": "earliest",
                "fetch.wait.max.ms": 50,
                "fetch.queue.backoff.ms": 10,
            }
        )
        cleanup.callback(self.consumer.close)
        self.topic, self.records = topic, []

    def read(self):
        if not self.consumer.assignment():
            found = self.consumer.list_topics(timeout=10).topics.get(self.topic)
            partitions = found.partitions if found else []
            self.consumer.assign([TopicPartition(self.topic, at) for at in partitions])
        while batch := self.consumer.consume(10_000, 0.15):
            self.records += [record for record in batch if not record.error()]
        return self.records


class Worker:
    def __init__(self, deployment, *arguments):
        self.port, self.log = free_port(), deployment.folder / f"{uuid.uuid4().hex}.log"
        command = [*FOLDIN, "stream", *deployment.options, "--metrics-port", self.port, *arguments]
        self.process = deployment.cleanup.enter_context(
            child_process([*map(str, command)], self.log)
        )
        deployment.cleanup.callback(lambda: print(self.log.read_text()))

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0

    def has_logged(self, words):
        assert words in self.log.read_text()

    def metric(self, name, **labels):
        with urllib.request.urlopen(f"http://127.0.0.1:{self.port}/metrics") as response:
            families = text_string_to_metric_families(response.read().decode())
        samples = (sample for family in families for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )


class Deployment:
    def __init__(self, bootstrap, folder, cleanup):
        self.bootstrap, self.folder, self.cleanup = bootstrap, folder, cleanup
        self.prefix, self.store = f"test-{uuid.uuid4().hex[:8]}.", Store(folder / "store")
        self.options = [
            "--bootstrap",
            bootstrap,
            "--prefix",
            self.prefix,
            "--store",
            self.store.root,
        ]
        self.admin = AdminClient({"bootstrap.servers": bootstrap})
        self.create_topic("ratings", RATINGS_PARTITIONS)
        self.producer = Producer({"bootstrap.servers": bootstrap})
        self.partitions = itertools.cycle(range(RATINGS_PARTITIONS))
        self.factors, self.models, self.dead_letters = (
            Reader(bootstrap, self.prefix + topic, cleanup)
            for topic in ("factors", "foldin.models", "ratings.dlq")
        )

    def create_topic(self, name, partitions, **options):
        topic = NewTopic(self.prefix + name, partitions, **options)
        self.admin.create_topics([topic])[topic.topic].result()

    def start(self, *arguments):
        return Worker(self, *arguments)

    def run(self, *arguments):
        result = run_foldin(*arguments, *self.options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def run_in_background(self, *arguments):
        return self.cleanup.enter_context(ThreadPoolExecutor(1)).submit(self.run, *arguments)

    def send_bytes(self, values, **options):
        """With no key, and dealt over the partitions."""
        for value in values:
            self.producer.produce(
                f"{self.prefix}ratings", value, partition=next(self.partitions), **options
            )
        assert self.producer.flush(30) == 0

    def send(self, events):
        self.send_bytes(
            json.dumps(
                {"user": user, "item": item, "timestamp": time}
                | ({"op": "delete"} if rating is None else {"rating": rating})
            )
            for user, item, rating, time in events
        )

    def table(self):
        latest = {record.key().decode(): record.value() for record in self.factors.read()}
        return {key: json.loads(value) for key, value in latest.items() if value is not None}

    def wait_for_table(self, expected, model):
        """`expected` is {key: (vector, count)}."""

        def check():
            table = self.table()
            found = {key: (update["model"], update["ratings"]) for key, update in table.items()}
            wanted = {key: (model, count) for key, (_, count) in expected.items()}
            assert not sorted(found.items() ^ wanted.items())[:10]
            vectors = [table[key]["vector"] for key in expected]
            np.testing.assert_allclose(
                vectors, [vector for vector, _ in expected.values()], atol=5e-5
            )
            assert all(key == f"{update['kind']}:{update['id']}" for key, update in table.items())
            return table

        return eventually(check)
