"""The foldin command, and how its failures are reported."""

import os
import signal
import sys
from typing import Annotated

import typer

from foldin.cores import usable_cores
from foldin.errors import FoldinError
from foldin_cli.commands import forgetting, models, offline, setting_up, streaming, trying
from foldin_cli.garbage import collect_seldom
from foldin_cli.logs import report_failure, start_logging

app = typer.Typer(
    help="Keep a recommender's matrix factorization fresh: ratings in on Kafka, factors out.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
_PANELS = {
    "Try it": trying.COMMANDS,
    "Set up": setting_up.COMMANDS,
    "Models": models.COMMANDS,
    "The stream": streaming.COMMANDS + forgetting.COMMANDS,
    "Offline": offline.COMMANDS,
}
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"foldin {version('foldin')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    os.environ.setdefault("OMP_NUM_THREADS", str(usable_cores()))  # for Arrow and BLAS
    collect_seldom()
    start_logging()
    for number in (signal.SIGTERM, signal.SIGHUP):
        # An exception, so that children are stopped and scratch folders removed.
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        app()
    except Exception as error:  # noqa: BLE001
        report_failure(error, _in_one_line(error))
        sys.exit(1)


def _in_one_line(error: Exception) -> str | None:
    if isinstance(error, FoldinError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename or 'error'}: {os.strerror(error.errno or 0)}"
    kafka = sys.modules.get("confluent_kafka")
    if kafka and isinstance(error, kafka.KafkaException):
        from foldin.kafka.retry import explained

        return f"Kafka: {explained(error.args[0])}"
    return None
