"""Running and measuring `foldin stream` processes."""

import re
import subprocess
import sys
import time
from contextlib import AbstractContextManager, closing
from pathlib import Path

from foldin.kafka.clients import new_admin
from foldin.kafka.progress import Progress
from foldin.settings import Settings
from foldin_cli.processes import child_process

Process = subprocess.Popen


def command(name: str, settings: Settings) -> list[str]:
    where = ["--bootstrap", settings.bootstrap, "--prefix", settings.prefix]
    return [sys.executable, "-m", "foldin_cli", name, *where, "--store", settings.store]


def running_worker(settings: Settings, log: Path) -> AbstractContextManager[Process]:
    return child_process(command("stream", settings), log)


def wait_until_caught_up(settings: Settings, worker: Process, model: int) -> None:
    with closing(Progress(settings, new_admin(settings))) as progress:
        while not progress.caught_up(model):
            if worker.poll() is not None:
                raise RuntimeError("the worker has ended")
            time.sleep(0.05)


def memory(process: Process) -> dict[str, int]:
    """Bytes, on Linux: its own, those of mapped files, and the most that both ever were."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    sizes = {name: 1024 * int(size) for name, size in re.findall(r"(\w+):\s+(\d+) kB", status)}
    return {"own": sizes["RssAnon"], "mapped": sizes["RssFile"], "peak": sizes["VmHWM"]}
