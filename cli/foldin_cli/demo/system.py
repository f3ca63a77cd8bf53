"""Running foldin commands, with a producer before them and a replica behind them."""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from foldin.errors import FoldinError
from foldin.kafka.clients import new_admin
from foldin.kafka.progress import Progress
from foldin.kafka.provision import ensure_topics
from foldin.kafka.reports import latest_report
from foldin.replica import Replica
from foldin.settings import Settings
from foldin.wire.reports import Report
from foldin_cli.processes import child_process, last_error
from foldin_cli.produce import RatingsProducer

Found = TypeVar("Found")
_PATIENCE_SECONDS = 600


class System:
    """It starts with `foldin stream`, and with model 1 published."""

    def __init__(self, settings: Settings, folder: Path, stack: ExitStack) -> None:
        self._settings, self._folder, self._stack = settings, folder, stack
        self._commands: dict[str, subprocess.Popen[bytes]] = {}
        self._admin = new_admin(settings)
        self._progress = Progress(settings, self._admin)
        ensure_topics(self._admin, settings.names, settings.shards)
        self.producer = RatingsProducer(settings)
        self.start("stream")
        self.wait_for_worker()
        self.replica = stack.enter_context(Replica(settings.bootstrap))

    def start(self, name: str, *arguments: str) -> None:
        settings, config = self._settings, self._folder / f"{name}.toml"
        config.write_text(f'engine = "{settings.engine}"\ncool_down_minutes = 0.25')
        command = [sys.executable, "-m", "foldin_cli", name, *arguments, "--log-format", "text"]
        command += ["--store", settings.store, "--bootstrap", settings.bootstrap]
        child = child_process([*command, "--config", str(config)], self._log(name))
        self._commands[name] = self._stack.enter_context(child)

    def report(self) -> Report:
        return self.wait_until(lambda: latest_report(self._settings, self._admin))

    def wait_for_worker(self) -> None:
        """Until every event sent so far has been committed, under model 1."""
        self.wait_until(lambda: self._progress.caught_up(model=1), every=0.005)

    def catch_up(self) -> None:
        """Until the replica shows them too."""
        self.wait_for_worker()
        self.replica.catch_up()

    def wait_until(self, find: Callable[[], Found | None], every: float = 0.1) -> Found:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            for name, process in self._commands.items():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise FoldinError(f"foldin {name} has stopped: {last_error(self._log(name))}")
            if found := find():
                return found
            time.sleep(every)

    def _log(self, name: str) -> Path:
        return self._folder / f"{name}.log"
