"""The commands. Each imports what it needs when it runs, so that --help is quick."""

import os
import signal
import sys
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated

import typer

from foldin.errors import FoldinError
from foldin.settings import Settings
from foldin_cli.logs import log_as_a_service, report_failure, start_logging
from foldin_cli.options import COMMON, EXPERIMENTS, MODEL, with_settings
from foldin_cli.terminal import say, sweeping, working

if TYPE_CHECKING:
    from foldin.ratings import Ratings
    from foldin.store import Manifest

app = typer.Typer(
    help="Keep a recommender's matrix factorization fresh: ratings in on Kafka, factors out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
AsJson = Annotated[bool, typer.Option("--json", help="For programs.")]


@app.command()
@with_settings("engine")
def demo(
    settings: Settings,
    file: Annotated[Path | None, typer.Argument(help="Ratings. Default: synthetic ones.")] = None,
) -> None:
    """Run the whole system on this machine, then clean up."""
    from foldin_cli.demo.story import run_demo

    run_demo(_read(file) if file else None, settings)


@app.command()
def broker(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 9092,
    folder: Annotated[Path, typer.Option("--dir", help="Where it keeps its data.")] = Path("kafka"),
) -> None:
    """Run a real Apache Kafka on loopback, without Docker."""
    from foldin_cli.broker.server import running_broker
    from foldin_cli.processes import last_error

    say("Starting Apache Kafka...")
    stop = _stop_on_signal()
    with running_broker(folder, port) as kafka:
        print(f"Kafka is ready at {kafka.bootstrap}, with its data in {folder}", flush=True)
        while not stop.wait(0.2):
            if kafka.process.poll() is not None:
                raise FoldinError(f"Kafka stopped: {last_error(kafka.log)}")


@app.command()
@with_settings("engine", *MODEL, *COMMON)
def train(
    settings: Settings,
    files: Annotated[list[Path], typer.Argument(help="Rating files.")],
) -> None:
    """Make a snapshot from rating files and all ratings that the store already has."""
    ratings = [_read(file) for file in files]
    from foldin_batch import jobs

    with sweeping("Training") as on_sweep:
        manifest = jobs.train(settings, ratings, on_sweep)
    _announce(manifest, settings.store)


@app.command()
@with_settings("engine", *MODEL, *COMMON)
def retrain(
    settings: Settings,
    if_due: Annotated[
        bool, typer.Option("--if-due", help="Only if new ratings have reached retrain_after.")
    ] = False,
    new_log: Annotated[
        bool, typer.Option("--new-log", help="Move the store to this log: its own is gone.")
    ] = False,
) -> None:
    """Make a snapshot from the current one and the log. Running workers take it up."""
    from foldin_batch import jobs

    if if_due and (share := jobs.new_share(settings)) < settings.retrain_after:
        print(
            f"Not due: {share:.1%} new ratings, and retrain_after is {settings.retrain_after:.1%}"
        )
        return
    with sweeping("Retraining") as on_sweep:
        manifest = jobs.retrain(settings, on_sweep, new_log)
    _announce(manifest, settings.store)


@app.command()
@with_settings("metrics_port", "log_format", *COMMON)
def stream(settings: Settings) -> None:
    """Turn rating events into factor updates. Creates missing topics."""
    stop = _stop_on_signal()
    log_as_a_service(settings)
    from foldin_stream.worker import run

    run(settings, stop)


@app.command()
@with_settings(*COMMON)
def produce(
    settings: Settings,
    file: Annotated[Path, typer.Argument(help="A rating file.")],
) -> None:
    """Send a file's ratings as events."""
    ratings = _read(file)
    from foldin_cli.produce import RatingsProducer

    RatingsProducer(settings).send(ratings, show_progress=True)
    print(f"Sent {len(ratings):,} events to {settings.names.ratings}")


@app.command()
@with_settings(*COMMON)
def tail(
    settings: Settings,
    from_start: Annotated[bool, typer.Option("--from-start", help="Old updates too.")] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Whole records, one a line.")] = False,
) -> None:
    """Print factor updates as they are published."""
    from foldin_cli.tail import print_updates

    print_updates(settings, from_start, limit, as_json)


@app.command()
@with_settings(*COMMON)
def status(settings: Settings, as_json: AsJson = False) -> None:
    """Show the model, the lag, the workers and the dead letters."""
    from foldin_cli.status import print_status

    print_status(settings, as_json)


@app.command()
@with_settings(*COMMON)
def dlq(
    settings: Settings,
    reason: Annotated[str | None, typer.Option(metavar="NAME", help="Only these.")] = None,
    replay: Annotated[
        bool, typer.Option("--replay", help="Apply those that are valid now, with their times.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List dead letters by reason, or replay them."""
    from foldin_cli.dlq import run_dlq

    run_dlq(settings, reason, replay, as_json)


@app.command()
@with_settings(*COMMON)
def topics(
    settings: Settings,
    replicas: Annotated[int, typer.Option(min=1, metavar="N", help="Of each partition.")] = 3,
    principal: Annotated[str, typer.Option(help="Who foldin logs in as.")] = "User:foldin",
    as_json: AsJson = False,
) -> None:
    """Print the topics and ACLs that an administrator must create. Changes nothing."""
    from foldin_cli.topics import print_needs

    print_needs(settings, replicas, principal, as_json)


@app.command()
@with_settings(*COMMON)
def accept_gap(settings: Settings) -> None:
    """Let the stream go on without events that were lost before it read them."""
    from foldin.kafka.clients import new_admin
    from foldin_stream import resuming

    gap = resuming.accept_gap(settings, new_admin(settings))
    print(f"Accepted: {gap}. foldin stream can start." if gap else "There is no gap.")


@app.command()
@with_settings("rank", "sweeps", "seed", "config")
def evaluate(
    settings: Settings,
    files: Annotated[list[Path], typer.Argument(help="Rating files.")],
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

    run_evaluation(files, _read, experiments, out, settings)


def _read(file: Path) -> "Ratings":
    with working(f"Reading {file}"):
        from foldin.files import read_ratings

        return read_ratings(file)


def _announce(manifest: "Manifest", store: str) -> None:
    facts = manifest.facts
    low, high = facts.rating_range
    print(
        f"Model {manifest.model} is in {store}: {facts.ratings:,} ratings "
        f"from {low:g} to {high:g}, rank {facts.recipe.rank}, {facts.sweeps} sweeps"
    )


def _stop_on_signal() -> Event:
    """The first signal asks for a clean stop; a second one ends the process."""
    stop = Event()

    def ask(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, ask)
    return stop


def main() -> None:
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
