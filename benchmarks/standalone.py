"""A standalone Spark master and its workers, as separate processes on the loopback address."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import pyspark
import requests

from foldin.java import java_home
from foldin_cli.broker.server import free_port
from foldin_cli.processes import child_process

SPARK_HOME = Path(pyspark.__file__).parent
HOST = "127.0.0.1"


class Standalone(NamedTuple):
    url: str
    page: str
    worker_pids: list[int]

    def state(self) -> dict[str, Any]:
        return requests.get(f"{self.page}/json/", timeout=10).json()


def environment() -> dict[str, str]:
    own = {"SPARK_HOME": SPARK_HOME, "JAVA_HOME": java_home(), "PYSPARK_PYTHON": sys.executable}
    own |= {"SPARK_LOCAL_IP": HOST, "SPARK_DAEMON_JAVA_OPTS": "-XX:TieredStopAtLevel=1"}
    return os.environ | {name: str(value) for name, value in own.items()}


@contextmanager
def standalone(folder: Path, workers: int, **variables: str) -> Iterator[Standalone]:
    """Each worker has one core. `variables` are for the workers alone."""
    port, page = free_port(), free_port()
    with ExitStack() as stack:

        def start(name: str, role: str, *arguments: object) -> int:
            command = [SPARK_HOME / "bin/spark-class", f"org.apache.spark.deploy.{role}"]
            command = [*map(str, [*command, "--host", HOST, *arguments])]
            log, env = folder / f"{name}.out", environment() | variables
            return stack.enter_context(child_process(command, log, env=env)).pid

        cluster = Standalone(f"spark://{HOST}:{port}", f"http://{HOST}:{page}", [])
        start("master", "master.Master", "--port", port, "--webui-port", page)
        _wait_for(cluster, 0)
        for name in (f"worker-{n}" for n in range(workers)):
            size = "--cores", 1, "--memory", "2g", "--work-dir", folder / name, "--webui-port", 0
            cluster.worker_pids.append(start(name, "worker.Worker", *size, cluster.url))
        _wait_for(cluster, workers)
        yield cluster


def _wait_for(cluster: Standalone, workers: int) -> None:
    for _ in range(600):
        with suppress(requests.RequestException):
            if cluster.state()["aliveworkers"] == workers:
                return
        time.sleep(0.2)
    raise TimeoutError("Spark did not start")
