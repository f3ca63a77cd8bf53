"""Commands for trying foldin out."""

from pathlib import Path
from typing import Annotated

import typer

from foldin.errors import FoldinError
from foldin.settings import Settings
from foldin_cli.file_options import Columns, Files
from foldin_cli.options import EXPERIMENTS, with_settings
from foldin_cli.processes import stop_on_signal
from foldin_cli.terminal import read_aloud, say


@with_settings("engine", "items")
def demo(
    settings: Settings,
    files: Annotated[
        list[str] | None, typer.Argument(help="Rating files. Default: synthetic ratings.")
    ] = None,
    columns: Columns = None,
    once: Annotated[bool, typer.Option("--once", help="Exit at the end.")] = False,
) -> None:
    """Run the whole system on this machine, with its dashboard, until Ctrl-C."""
    from foldin_cli.demo.story import run_demo

    run_demo(read_aloud(files, columns, settings.scale) if files else None, settings, once)


def broker(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 9092,
    folder: Annotated[Path, typer.Option("--dir", help="Where it keeps its data.")] = Path("kafka"),
) -> None:
    """Run a real Apache Kafka on loopback, without Docker."""
    from foldin_cli.broker.server import running_broker
    from foldin_cli.processes import last_error

    say("Starting Apache Kafka...")
    stop = stop_on_signal()
    with running_broker(folder, port) as kafka:
        print(f"Kafka is ready at {kafka.bootstrap}, with its data in {folder}", flush=True)
        while not stop.wait(0.2):
            if kafka.process.poll() is not None:
                raise FoldinError(f"Kafka stopped: {last_error(kafka.log)}")


@with_settings("rank", "sweeps", "seed", "config")
def evaluate(
    settings: Settings,
    files: Files,
    columns: Columns = None,
    experiments: Annotated[
        list[str] | None,
        typer.Option("--experiment", "-e", metavar="NAME", help=EXPERIMENTS),
    ] = None,
    out: Annotated[Path, typer.Option(help="For report.html and results.json.")] = Path(
        "evaluation"
    ),
) -> None:
    """Measure on your own ratings how good fold-in is, and how often to retrain."""
    from foldin_cli.evaluate import run_evaluation

    run_evaluation(files, columns, experiments, out, settings)


COMMANDS = demo, broker, evaluate
