"""foldin stream and its peers, each as a process on topics of its own."""

import os
import sys
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from msgspec.structs import replace

from benchmarks.workers import Process, command
from foldin.kafka.clients import new_admin, new_producer
from foldin.kafka.progress import Progress
from foldin.kafka.provision import ensure_topics
from foldin.kafka.sending import send
from foldin.kafka.topics import Topic
from foldin.ratings import Ratings
from foldin.settings import Settings
from foldin_batch import jobs
from foldin_cli.broker.server import running_broker
from foldin_cli.processes import child_process, last_error

UPDATE_BYTES = 430  # of foldin's at rank 32
QUIX_PYTHON = Path(sys.prefix, "quix", "bin", "python")


class Running(NamedTuple):
    name: str
    settings: Settings
    process: Process
    progress: Progress
    ratings: Topic
    log: Path

    def wait_until_done(self) -> None:
        while not self._is_done():
            if self.process.poll() is not None:
                raise RuntimeError(last_error(self.log))
            time.sleep(0.03)

    def _is_done(self) -> bool:
        if self.name.startswith("foldin"):
            return self.progress.caught_up(model=1)
        # A peer may not commit past a partition's last transaction marker.
        lag = self.progress.lag(f"{self.settings.prefix}peer", self.ratings)
        return lag <= self.ratings.partitions


class Backlog:
    """Events wait in an open transaction, so that producing them is outside the time."""

    def __init__(self, contender: Running) -> None:
        self._contender, settings = contender, contender.settings
        self._producer = new_producer(
            settings, transactional_id=settings.prefix, transaction_timeout_ms=600_000, linger_ms=20
        )
        self._producer.init_transactions()

    def hold(self, records: Iterable[tuple[str, bytes]]) -> None:
        self._producer.begin_transaction()
        send(self._producer, self._contender.settings.names.ratings, records)
        self._producer.flush()

    def release(self) -> float:
        """The seconds until all is published."""
        started = time.perf_counter()
        self._producer.commit_transaction()
        self._contender.wait_until_done()
        return time.perf_counter() - started


@contextmanager
def broker_and_store(known: Ratings, **model: object) -> Iterator[Settings]:
    with TemporaryDirectory() as folder, running_broker(Path(folder, "kafka")) as broker:
        settings = Settings(str(Path(folder, "store")), broker.bootstrap)
        jobs.train(replace(settings, model={"sweeps": 3} | model), [known], id)
        yield settings


@contextmanager
def running(name: str, settings: Settings, env: dict[str, str] | None = None) -> Iterator[Running]:
    """foldin, foldin timed, forwarding, quix, or plain and a batch size."""
    settings = replace(settings, prefix=f"{uuid.uuid4().hex[:8]}.")
    topics = ensure_topics(admin := new_admin(settings), settings.names, settings.shards)
    kind, *size = name.split()
    peer = ["-m", f"benchmarks.{kind}_consumer", settings.bootstrap, settings.prefix]
    start = {
        "foldin": command("stream", settings),
        "forwarding": [sys.executable, *peer, str(UPDATE_BYTES)],
        "plain": [sys.executable, *peer, settings.store, *size],
        "quix": [str(QUIX_PYTHON), *peer],
    }[kind]
    if name == "foldin timed":
        start[2] = "benchmarks.timed_worker"
    log = Path(settings.store).with_name("worker.log")
    with (
        child_process(start, log, env=os.environ | (env or {})) as process,
        closing(Progress(settings, admin)) as progress,
    ):
        yield Running(name, settings, process, progress, topics[settings.names.ratings], log)
