"""One `foldin stream` process: intake, fold, a monitor and a watch on Kafka, each on a thread."""

import logging
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from itertools import count
from threading import Event
from typing import NoReturn, Protocol

from confluent_kafka.admin import AdminClient

from foldin.kafka.clients import new_admin
from foldin.kafka.retry import wait_until_set
from foldin.settings import Settings
from foldin_stream.endpoints import serve_endpoints
from foldin_stream.fold import Fold
from foldin_stream.health import KAFKA, Health
from foldin_stream.intake import Intake
from foldin_stream.memory import give_back_memory, prepare_memory
from foldin_stream.monitor import Monitor
from foldin_stream.startup import prepare
from foldin_stream.watch import StartOverError, Watch

_FINISHING_SECONDS, _LEAVING_SECONDS = 15, 10
_log = logging.getLogger("foldin.stream")


class Stage(Protocol):
    @property
    def hindrance(self) -> str | None: ...
    def step(self) -> None: ...
    def close(self) -> None: ...


def run(settings: Settings, stop: Event) -> None:
    """Work until `stop` is set. If a stage fails, stop the others and raise."""
    prepare_memory()
    health = Health([KAFKA, "intake", "fold"], time.monotonic())
    if settings.metrics_port:
        serve_endpoints(settings.metrics_host, settings.metrics_port, health)
    # The solver's threads need the GIL often and briefly, so intake must not keep it for long.
    sys.setswitchinterval(0.0005)
    admin = new_admin(settings)
    while not stop.is_set():
        try:
            _run_stages(settings, admin, health, stop)
        except StartOverError as event:
            _log.warning("%s, so starting over", event.cause)
            admin = event.admin
    _log.info("stopped")


def _run_stages(settings: Settings, admin: AdminClient, health: Health, stop: Event) -> None:
    names, (behind, leading, ending, give_up) = settings.names, (Event() for _ in range(4))
    topics, manifest = prepare(settings, admin)
    _log.info("reading %s, publishing to %s", names.ratings, names.factors)
    stages: dict[str, Callable[[], Stage]] = {
        KAFKA: lambda: Watch(settings, admin, topics, ending),
        "intake": lambda: Intake(settings, admin, manifest, topics[names.log].partitions, behind),
        "fold": lambda: Fold(settings, topics, behind, leading),
        "monitor": lambda: Monitor(settings, admin, topics, leading, ending),
    }

    def keep_stepping(name: str) -> None:
        wait_until_set.set(give_up)  # an outage is sat out
        with closing(stages[name]()) as stage:
            try:
                while not ending.is_set():
                    stage.step()
                    health.report(name, stage.hindrance, time.monotonic())
            finally:
                ending.set()
                health.report(name, "stopping", time.monotonic())

    with ThreadPoolExecutor(len(stages)) as pool:
        running = [pool.submit(keep_stepping, name) for name in stages]
        for tick in count(1):
            if stop.is_set() or ending.is_set() or wait(running, 0.1, FIRST_EXCEPTION).done:
                break
            if tick % 100 == 0:
                give_back_memory()
        ending.set()
        wait(running, _FINISHING_SECONDS)
        give_up.set()
        done, unfinished = wait(running, _LEAVING_SECONDS)
        if unfinished:
            _abandon([error for stage in done if (error := stage.exception())], stop)
    for stage in running:
        stage.result()


def _abandon(errors: list[BaseException], stop: Event) -> NoReturn:
    """A thread that is stuck in a library cannot be cancelled: only ending the process frees it."""
    for error in errors:
        _log.error("%s", error)
    if not stop.is_set() and any(isinstance(error, StartOverError) for error in errors):
        _log.warning("a Kafka client will not close, so starting over as a new process")
        os.execv(sys.executable, sys.orig_argv)
    _log.error("could not finish the batch: the next worker will")
    os._exit(1)
