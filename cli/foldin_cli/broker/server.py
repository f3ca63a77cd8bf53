"""One Kafka node, broker and controller in one, that listens on loopback only."""

import base64
import os
import socket
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from foldin.errors import FoldinError
from foldin.java import java_home
from foldin_cli.broker.jars import fetch, pinned_jars
from foldin_cli.processes import child_process, last_error

HOST = "127.0.0.1"
_START_SECONDS = 120


class Broker(NamedTuple):
    bootstrap: str
    process: "subprocess.Popen[bytes]"
    log: Path


def free_port(port: int = 0) -> int:
    """Any free port or, if one is named, that one."""
    try:
        with socket.create_server((HOST, port)) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        raise FoldinError(
            f"cannot listen on port {port}: {os.strerror(error.errno or 0)}"
        ) from None


@contextmanager
def running_broker(folder: Path, port: int = 0) -> Iterator[Broker]:
    """Start Kafka with its data in `folder`, wait until it answers, and stop it afterwards."""
    port = free_port(port)
    with running_node(folder, port, lone_properties(port), new_cluster_id()) as broker:
        wait_until_ready(broker)
        yield broker


@contextmanager
def running_node(
    folder: Path, port: int, properties: dict[str, object], cluster: str
) -> Iterator[Broker]:
    """`cluster` counts only if the folder is new."""
    folder = folder.absolute()
    java = [
        str(java_home() / "bin" / "java"),
        *("-Xmx1g", "-XX:+UseParallelGC", "-Djava.net.preferIPv4Stack=true"),
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        *("-cp", os.pathsep.join(map(str, fetch(pinned_jars())))),
    ]
    folder.mkdir(parents=True, exist_ok=True)
    config, log = folder / "server.properties", folder / "broker.log"
    config.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))

    if not (folder / "data" / "meta.properties").exists():
        tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", config.name]
        with child_process([*java, *tool], log, folder) as formatting:
            if formatting.wait():
                raise FoldinError(f"Kafka could not set up {folder}: {last_error(log)}")
    with child_process([*java, "kafka.Kafka", config.name], log, folder) as process:
        yield Broker(f"{HOST}:{port}", process, log)


def new_cluster_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


def lone_properties(port: int) -> dict[str, object]:
    controller = f"{HOST}:{free_port()}"
    return {
        "node.id": 1,
        "process.roles": "broker,controller",
        "listeners": f"PLAINTEXT://{HOST}:{port},CONTROLLER://{controller}",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@{controller}",
        "log.dirs": "data",
        "offsets.topic.num.partitions": 1,
        "offsets.topic.replication.factor": 1,
        "transaction.state.log.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "group.initial.rebalance.delay.ms": 0,
        "group.coordinator.append.linger.ms": 0,
    }


def wait_until_ready(broker: Broker) -> None:
    quick = {"log_level": 0, "reconnect.backoff.max.ms": 100}
    admin = AdminClient({"bootstrap.servers": broker.bootstrap, **quick})
    deadline = time.monotonic() + _START_SECONDS
    while broker.process.poll() is None and time.monotonic() < deadline:
        try:
            if admin.list_topics(timeout=0.5).brokers:
                return
        except KafkaException:
            continue
    raise FoldinError(f"Kafka did not start: {last_error(broker.log)}")
