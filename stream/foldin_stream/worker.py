"""One `foldin stream` process: intake, fold and a watch on Kafka, each on its own thread."""

import gc
import logging
import math
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from threading import Event
from typing import Protocol

from foldin.kafka.clients import new_admin
from foldin.kafka.retry import patience
from foldin.settings import Settings
from foldin_stream.endpoints import serve_endpoints
from foldin_stream.fold import Fold
from foldin_stream.health import KAFKA, Health
from foldin_stream.intake import Intake
from foldin_stream.startup import prepare
from foldin_stream.watch import RemadeError, Watch

_GRACE_SECONDS = 25
_log = logging.getLogger("foldin.stream")


class Stage(Protocol):
    @property
    def hindrance(self) -> str | None: ...
    def step(self) -> None: ...
    def close(self) -> None: ...


def run(settings: Settings, stop: Event) -> None:
    """Work until `stop` is set. If a stage fails, stop the others and raise."""
    health = Health([KAFKA, "intake", "fold"], time.monotonic())
    if settings.metrics_port:
        serve_endpoints(settings.metrics_host, settings.metrics_port, health)
    # Batches hold many objects and no cycles: by default the collector would keep scanning them.
    gc.freeze()
    gc.set_threshold(100_000)
    # The solver's threads need the GIL often and briefly, so intake must not keep it for long.
    sys.setswitchinterval(0.0005)
    while not stop.is_set():
        try:
            _run_stages(settings, health, stop)
        except RemadeError as topic:
            _log.warning("the topic %s was deleted and made again, so starting over", topic)
    _log.info("stopped")


def _run_stages(settings: Settings, health: Health, stop: Event) -> None:
    admin, names, behind, ending = new_admin(settings), settings.names, Event(), Event()
    topics, manifest = prepare(settings, admin)
    _log.info("reading %s, publishing to %s", names.ratings, names.factors)
    stages: dict[str, Callable[[], Stage]] = {
        KAFKA: lambda: Watch(admin, topics, ending),
        "intake": lambda: Intake(settings, admin, manifest, topics[names.log].partitions, behind),
        "fold": lambda: Fold(settings, topics, behind),
    }

    def keep_stepping(name: str) -> None:
        patience.set(math.inf)  # an outage is sat out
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
        while not (stop.is_set() or ending.is_set() or wait(running, 0.1, FIRST_EXCEPTION).done):
            pass
        ending.set()
        done, unfinished = wait(running, _GRACE_SECONDS)
        if unfinished:
            for error in filter(None, (stage.exception() for stage in done)):
                _log.error("%s", error)
            _log.error("could not finish in %d s: the next worker will", _GRACE_SECONDS)
            os._exit(1)  # threads that wait for Kafka or the store cannot be cancelled
    for stage in running:
        stage.result()
