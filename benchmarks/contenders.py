"""foldin stream and its peers, each as a process on topics of its own."""

import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from msgspec.structs import replace

from benchmarks.workers import Process, command
from foldin.kafka.clients import new_admin
from foldin.kafka.progress import Progress
from foldin.kafka.provision import ensure_topics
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
        if self.name == "foldin":
            return self.progress.caught_up(model=1)
        # A peer may not commit past a partition's last transaction marker.
        lag = self.progress.lag(f"{self.settings.prefix}peer", self.ratings)
        return lag <= self.ratings.partitions


@contextmanager
def broker_and_store(known: Ratings) -> Iterator[Settings]:
    with TemporaryDirectory() as folder, running_broker(Path(folder, "kafka")) as broker:
        settings = Settings(str(Path(folder, "store")), broker.bootstrap)
        jobs.train(replace(settings, model={"sweeps": 3}), [known], id)
        yield settings


@contextmanager
def running(name: str, settings: Settings) -> Iterator[Running]:
    """foldin, forwarding, quix, or plain and a batch size."""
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
    log = Path(settings.store).with_name("worker.log")
    with child_process(start, log) as process, closing(Progress(settings, admin)) as progress:
        yield Running(name, settings, process, progress, topics[settings.names.ratings], log)
