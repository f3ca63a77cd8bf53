"""A running `foldin stream`, with a producer before it and a consumer behind it."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from foldin.errors import FoldinError
from foldin.kafka.clients import new_admin, new_consumer
from foldin.kafka.progress import Progress
from foldin.kafka.provision import ensure_topics
from foldin.kafka.reading import receive
from foldin.kafka.topics import end_offsets
from foldin.settings import Settings
from foldin_cli.demo.table import FactorTable
from foldin_cli.processes import child_process, last_error
from foldin_cli.produce import RatingsProducer

_PATIENCE_SECONDS = 600


class System:
    def __init__(
        self, settings: Settings, consumer: Consumer, worker: "subprocess.Popen[bytes]", log: Path
    ) -> None:
        self._names, self._consumer, self._worker, self._log = settings.names, consumer, worker, log
        self._admin = new_admin(settings)
        self._progress = Progress(settings, self._admin)
        topics = ensure_topics(self._admin, self._names, settings.shards)
        self._outputs = [topics[self._names.factors], topics[self._names.models]]
        consumer.assign(
            [
                TopicPartition(topic.name, partition, OFFSET_BEGINNING)
                for topic in self._outputs
                for partition in range(topic.partitions)
            ]
        )
        self.producer, self.table = RatingsProducer(settings), FactorTable()

    def wait_for_worker(self, model: int) -> None:
        """Until every event sent so far has been committed, under this model."""
        self.read_until(lambda: self._progress.caught_up(model), wait=0.005)

    def catch_up(self, model: int) -> None:
        """Until the table shows every event sent so far, under this model."""
        self.wait_for_worker(model)
        ends = [
            TopicPartition(topic.name, partition, end)
            for topic in self._outputs
            for partition, end in enumerate(end_offsets(self._admin, topic))
            if end
        ]

        def at_ends() -> bool:
            read = self._consumer.position(ends)
            return all(at.offset >= end.offset for at, end in zip(read, ends, strict=True))

        self.read_until(at_ends, wait=0.002)

    def read_until(self, done: Callable[[], object], wait: float = 0.1) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not done():
            if self._worker.poll() is not None or time.monotonic() > deadline:
                raise FoldinError(f"the stream has stopped: {last_error(self._log)}")
            for message in receive(self._consumer, 10_000, wait):
                is_update = message.topic() == self._names.factors
                (self.table.update if is_update else self.table.announce)(message)


@contextmanager
def running_system(settings: Settings, folder: Path) -> Iterator[System]:
    command = [sys.executable, "-m", "foldin_cli", "stream", "--log-format", "text"]
    command += ["--store", settings.store, "--bootstrap", settings.bootstrap]
    env = {name: value for name, value in os.environ.items() if not name.startswith("FOLDIN_")}
    log = folder / "stream.log"
    with (
        child_process(command, log, env=env) as worker,
        closing(new_consumer(settings, settings.names.reader_group)) as consumer,
    ):
        yield System(settings, consumer, worker, log)
