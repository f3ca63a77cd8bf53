"""foldin as its users meet it: commands, and a plain confluent-kafka producer and consumer."""

import itertools
import json
import time
import urllib.error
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

    def __init__(self, client, topic, cleanup):
        self.consumer = Consumer(
            client
            | {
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
    NAME, PORT_OPTION = "stream", "--metrics-port"

    def __init__(self, deployment, *arguments, launcher=FOLDIN, env=None, port=None):
        self.port, self.log = port or free_port(), deployment.folder / f"{uuid.uuid4().hex}.log"
        self.url = f"http://127.0.0.1:{self.port}"
        command = [
            *launcher,
            self.NAME,
            *deployment.options,
            self.PORT_OPTION,
            self.port,
            *arguments,
        ]
        self.process = deployment.cleanup.enter_context(
            child_process([*map(str, command)], self.log, env=env)
        )

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0

    def has_logged(self, words):
        assert words in self.log.read_text()

    def lines(self):
        """Every line of the log is JSON."""
        return [json.loads(line) for line in self.log.read_text().split("\n")[:-1]]

    def stops_saying(self, *words):
        assert self.process.wait(60) == 1
        last = self.lines()[-1]
        assert last["level"] == "critical"
        assert all(word in last["message"] for word in words), last

    def probe(self, path):
        """The status and text of an endpoint, or 0 if nothing listens."""
        try:
            with urllib.request.urlopen(self.url + path, timeout=9) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as reply:
            return reply.status, reply.read().decode()
        except OSError as error:
            return 0, str(error)

    def answers(self, path, status, words=""):
        def check():
            if self.process.poll() is not None:
                raise RuntimeError(f"the worker has ended: {self.log.read_text()[-2000:]}")
            found, text = self.probe(path)
            assert (found, words in text) == (status, True), text

        eventually(check)

    def metric(self, name, **labels):
        status, text = self.probe("/metrics")
        assert status == 200, text
        families = text_string_to_metric_families(text)
        samples = (sample for family in families for sample in family.samples)
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )


class Server(Worker):
    NAME, PORT_OPTION = "serve", "--port"

    def ready(self):
        self.answers("/readyz", 200)
        return self.url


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
        self.client = {"bootstrap.servers": bootstrap, "log_level": 0}
        self.admin = AdminClient(self.client)
        self.create_topic("ratings", RATINGS_PARTITIONS)
        self.parse_update = json.loads
        self.renew_producer()
        self.partitions = itertools.cycle(range(RATINGS_PARTITIONS))
        self.factors, self.models, self.dead_letters = (
            Reader(self.client, self.prefix + topic, cleanup)
            for topic in ("factors", "foldin.models", "ratings.dlq")
        )

    def renew_producer(self):
        self.producer = Producer(self.client)

    def create_topic(self, name, partitions, **options):
        topic = NewTopic(self.prefix + name, partitions, **options)
        self.admin.create_topics([topic])[topic.topic].result()

    def delete_topic(self, name):
        self.admin.delete_topics([self.prefix + name])[self.prefix + name].result()

    def remake_topic(self, name, partitions, **options):
        self.delete_topic(name)
        self.create_topic(name, partitions, **options)

    def configure(self, text):
        """Settings in TOML, for every command from now on."""
        file = self.folder / f"{uuid.uuid4().hex}.toml"
        file.write_text(text)
        self.options += ["--config", file]

    def start(self, *arguments, **options):
        return Worker(self, *arguments, **options)

    def serve(self, *arguments, **options):
        server = Server(self, *arguments, **options)
        server.answers("/healthz", 200)
        return server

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
        return {key: self.parse_update(value) for key, value in latest.items() if value}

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
