"""Ending cleanly, and child processes that end when we do."""

import re
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event

_GRACE_SECONDS = 20


def stop_on_signal() -> Event:
    """The first signal asks for a clean stop; a second one ends the process."""
    stop = Event()

    def ask(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, ask)
    return stop


@contextmanager
def child_process(
    command: list[str], log: Path, folder: Path | None = None, env: dict[str, str] | None = None
) -> Iterator["subprocess.Popen[bytes]"]:
    """In its own session, so that Ctrl-C reaches only us and children stop in the right order."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        try:
            process.terminate()
            process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            pass
        finally:
            process.kill()
            process.wait()


def last_error(log: Path) -> str:
    """The line of a child's output that most likely says why it ended."""
    lines = log.read_text(errors="replace").strip().splitlines() or ["it printed nothing"]
    return [lines[-1], *(line for line in lines if re.search(r"(Exception|Error): ", line))][-1]
