"""Kafka clients, set up for low latency and for losing nothing."""

import logging
import os
import pkgutil
import socket
import time
from collections.abc import Callable
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from foldin.errors import InputError, StreamError
from foldin.settings import Settings

_QUIET_SECONDS = 10.0
_quiet_until: dict[int, float] = {}
_log = logging.getLogger("foldin.kafka")


def warn_of(error: KafkaError) -> None:
    """In an outage every client reports every attempt, so each kind is logged now and then."""
    if time.monotonic() >= _quiet_until.get(error.code(), 0):
        _quiet_until[error.code()] = time.monotonic() + _QUIET_SECONDS
        _log.warning("Kafka: %s", error.str())


def _configuration(settings: Settings, defaults: dict[str, Any], **required: Any) -> dict[str, Any]:
    """The user's settings win over our defaults, but not over what correctness requires."""
    common = {
        "bootstrap.servers": settings.bootstrap,
        "client.id": f"foldin-{socket.gethostname()}-{os.getpid()}",
        "retry.backoff.ms": 5,
        "reconnect.backoff.ms": 20,  # half of it also lies between any two new connections
        "reconnect.backoff.max.ms": 2000,
        "log_level": 7 if "debug" in settings.kafka else 0,
        "logger": logging.getLogger("librdkafka"),
        "error_cb": warn_of,
    }
    if settings.oauth_callback:
        common["oauth_cb"] = _imported(settings.oauth_callback)
    required["allow_auto_create_topics"] = False  # they would get the broker's retention
    dotted = {name.replace("_", "."): value for name, value in required.items()}
    return common | defaults | settings.kafka | dotted


def _imported(name: str) -> object:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"oauth_callback must name a module:function: {error}") from None


def new_admin(settings: Settings) -> AdminClient:
    """A client that has reached the cluster."""
    errors: list[KafkaError] = []
    for seconds in 1, 1, 2, 2, 4:
        # A new one each time: a client keeps asking the broker that it picked, even a dead one.
        admin = AdminClient(_configuration(settings, {"error_cb": errors.append}))
        try:
            admin.describe_cluster(request_timeout=seconds).result()
            return admin
        except KafkaException:
            admin.poll(0)
        if any(error.code() == KafkaError._AUTHENTICATION for error in errors):
            break
    causes = [error.str() for error in errors if error.code() != KafkaError._ALL_BROKERS_DOWN]
    cause = causes[-1].rpartition("/bootstrap: ")[2] if causes else "no answer"
    hint = "" if settings.kafka else "; foldin broker runs a local one"
    raise StreamError(f"cannot reach Kafka at {settings.bootstrap} ({cause}){hint}")


def new_consumer(settings: Settings, group: str, **required: Any) -> Consumer:
    defaults = {
        "session.timeout.ms": 10_000,
        "heartbeat.interval.ms": 500,
        "fetch.wait.max.ms": 100,
        "fetch.queue.backoff.ms": 10,
    }
    safe = {
        "group_id": group,
        # Every rebalance takes all partitions away, so each assignment has one generation.
        "group_protocol": "classic",
        "partition_assignment_strategy": "range",
        "enable_auto_commit": False,
        "enable_partition_eof": False,
        "isolation_level": "read_committed",
        "auto_offset_reset": "error",
    }
    return Consumer(_configuration(settings, defaults, **safe | required))


def new_producer(
    settings: Settings, on_delivery: Callable[..., None] | None = None, **required: Any
) -> Producer:
    defaults: dict[str, Any] = {"partitioner": "murmur2_random", "linger.ms": 20}
    if on_delivery:
        defaults |= {"on_delivery": on_delivery, "delivery.report.only.error": True}
    if "transactional_id" in required:
        defaults["transaction.timeout.ms"] = 20_000  # for which a dead worker holds readers up
        defaults["linger.ms"] = 1  # so that records leave while the offsets are being sent
    return Producer(_configuration(settings, defaults, enable_idempotence=True, **required))
