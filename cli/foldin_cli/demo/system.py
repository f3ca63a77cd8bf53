"""Running foldin commands, with a producer before them and a consumer behind them."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from foldin.errors import FoldinError
from foldin.kafka.clients import new_admin, new_consumer
from foldin.kafka.progress import Progress
from foldin.kafka.provision import ensure_topics
from foldin.kafka.reading import receive
from foldin.kafka.topics import end_offsets
from foldin.settings import Settings
from foldin.wire.reports import Report, decode_report
from foldin_cli.demo.table import FactorTable
from foldin_cli.processes import child_process, last_error
from foldin_cli.produce import RatingsProducer

_PATIENCE_SECONDS = 600
_AT_ONCE = 10_000


class System:
    def __init__(self, settings: Settings, folder: Path, stack: ExitStack) -> None:
        self._settings, self._names, self._folder, self._stack = (
            settings,
            settings.names,
            folder,
            stack,
        )
        self._commands: dict[str, subprocess.Popen[bytes]] = {}
        self._admin = new_admin(settings)
        self._progress = Progress(settings, self._admin)
        topics = ensure_topics(self._admin, self._names, settings.shards)
        self._outputs = [topics[self._names.factors], topics[self._names.models]]
        self._consumer = stack.enter_context(
            closing(new_consumer(settings, self._names.reader_group))
        )
        self._consumer.assign(
            [
                TopicPartition(topic.name, partition, OFFSET_BEGINNING)
                for topic in (*self._outputs, topics[self._names.reports])
                for partition in range(topic.partitions)
            ]
        )
        self.producer, self.table = RatingsProducer(settings), FactorTable()
        self._reports: list[Report] = []

    def start(self, name: str, *arguments: str) -> None:
        settings, config = self._settings, self._folder / f"{name}.toml"
        config.write_text(f'engine = "{settings.engine}"\ncool_down_minutes = 0.25')
        command = [sys.executable, "-m", "foldin_cli", name, *arguments, "--log-format", "text"]
        command += [
            "--store",
            settings.store,
            "--bootstrap",
            settings.bootstrap,
            "--config",
            str(config),
        ]
        env = {key: value for key, value in os.environ.items() if not key.startswith("FOLDIN_")}
        self._commands[name] = self._stack.enter_context(
            child_process(command, self._log(name), env=env)
        )

    def report(self) -> Report:
        """The latest."""
        self.read_until(lambda: self._read(0) < _AT_ONCE and self._reports)
        return self._reports[-1]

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
        while True:
            for name, process in self._commands.items():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise FoldinError(f"foldin {name} has stopped: {last_error(self._log(name))}")
            if done():
                return
            self._read(wait)

    def _read(self, wait: float) -> int:
        records = receive(self._consumer, _AT_ONCE, wait)
        for record in records:
            if record.topic() == self._names.factors:
                self.table.update(record)
            elif record.topic() == self._names.models:
                self.table.announce(record)
            else:
                self._reports = [decode_report(record.value() or b"")]
        return len(records)

    def _log(self, name: str) -> Path:
        return self._folder / f"{name}.log"
