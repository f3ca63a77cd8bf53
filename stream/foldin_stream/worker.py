"""One `foldin stream` process: intake and fold, each on its own thread."""

import gc
import logging
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

from prometheus_client import start_http_server

from foldin.errors import FoldinError, StreamError
from foldin.kafka.clients import new_admin
from foldin.kafka.topics import Topic, check_log, ensure_topic, topic_specs
from foldin.settings import Settings
from foldin.store import Store
from foldin_stream.fold import Fold
from foldin_stream.intake import Intake

_log = logging.getLogger("foldin.stream")


def run(settings: Settings, stop: Event) -> None:
    """Work until `stop` is set. If either stage fails, stop the other and raise."""
    _serve_metrics(settings)
    log = _prepare_topics(settings)
    _log.info("reading %s, publishing to %s", settings.names.ratings, settings.names.factors)

    def keep_stepping(stage: Intake | Fold) -> None:
        try:
            with closing(stage):
                while not stop.is_set():
                    stage.step()
        finally:
            stop.set()

    intake_behind = Event()
    stages = [Intake(settings, log.partitions, intake_behind), Fold(settings, log, intake_behind)]
    # Batches hold many objects and no cycles: by default the collector would keep scanning them.
    gc.freeze()
    gc.set_threshold(100_000)
    # The solver's threads need the GIL often and briefly, so intake must not keep it for long.
    sys.setswitchinterval(0.0005)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(keep_stepping, stages))


def _prepare_topics(settings: Settings) -> Topic:
    admin, names, manifest = new_admin(settings), settings.names, Store(settings.store).current()
    shards = manifest.shards if manifest else settings.shards
    log = ensure_topic(admin, names.log, topic_specs(names, shards)[names.log])
    if manifest:
        check_log(log, manifest)
    for name, spec in topic_specs(names, log.partitions).items():
        topic = ensure_topic(admin, name, spec)
        if name == names.factors and topic.partitions != log.partitions:
            raise StreamError(
                f"{name} has {topic.partitions} partitions but needs one for each of the "
                f"{log.partitions} shards: delete it, and foldin will create it"
            )
    return log


def _serve_metrics(settings: Settings) -> None:
    if settings.metrics_port:
        try:
            start_http_server(settings.metrics_port, settings.metrics_host)
        except OSError as error:
            address = f"{settings.metrics_host}:{settings.metrics_port}"
            raise FoldinError(f"cannot serve metrics on {address}: {error.strerror}") from None
