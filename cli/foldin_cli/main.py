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
Force = Annotated[bool, typer.Option("--force", help="Promote it even if the gate objects.")]
ChangeRank = Annotated[bool, typer.Option("--change-rank", help="Allow another rank.")]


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
    force: Force = False,
    change_rank: ChangeRank = False,
) -> None:
    """Make a snapshot from rating files and all ratings that the store already has."""
    ratings = [_read(file) for file in files]
    from foldin_batch import jobs
    from foldin_batch.candidate import Request

    trigger = f"train {files[0].name}" + (f" and {len(files) - 1} more" if files[1:] else "")
    request = Request(trigger, force=force, change_rank=change_rank)
    with sweeping("Training") as on_sweep:
        manifest = jobs.train(settings, ratings, on_sweep, request)
    _announce(manifest, settings.store)


@app.command()
@with_settings("engine", "log_format", *MODEL, *COMMON)
def retrain(
    settings: Settings,
    watch: Annotated[bool, typer.Option("--watch", help="Stay, and retrain when due.")] = False,
    if_due: Annotated[bool, typer.Option("--if-due", help="Only if --watch would now.")] = False,
    force: Force = False,
    change_rank: ChangeRank = False,
    new_log: Annotated[
        bool, typer.Option("--new-log", help="Move the store to this log: its own is gone.")
    ] = False,
) -> None:
    """Make a snapshot from the current one and the log. Running workers take it up."""
    from foldin_batch import jobs, scheduler
    from foldin_batch.candidate import Request

    if (watch or if_due) and (force or change_rank or new_log):
        raise FoldinError("--force, --change-rank and --new-log are for a single retrain by hand")
    request = Request(force=force, change_rank=change_rank, new_log=new_log)
    if watch:
        log_as_a_service(settings)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        scheduler.watch(settings)
    if if_due:
        due, why = scheduler.Lookout(settings).decision()
        if not due:
            print(f"Not due: {why}")
            return
        request = Request(why, automatic=True)
    with sweeping("Retraining") as on_sweep:
        manifest = jobs.retrain(settings, on_sweep, request)
    _announce(manifest, settings.store)


@app.command()
@with_settings(*COMMON)
def snapshots(
    settings: Settings,
    last: Annotated[int, typer.Option(min=1, metavar="N", help="How many to list.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List models and rejected candidates, with their triggers and scores."""
    from foldin.store import Store
    from foldin_cli.snapshots import print_history

    print_history(Store(settings.store), last, as_json)


@app.command()
@with_settings(*COMMON)
def rollback(
    settings: Settings,
    model: Annotated[int | None, typer.Argument(help="Default: the one before.")] = None,
) -> None:
    """Go back to an older model's factors, keeping every rating. Pauses automatic retraining."""
    from foldin_batch import jobs

    with working("Rolling back"):
        manifest = jobs.roll_back(settings, model)
    print(
        f"Model {manifest.model} has the factors of model {manifest.review.factors_of}, with all "
        "ratings since folded in. Automatic retraining is paused until foldin resume."
    )


@app.command()
@with_settings(*COMMON)
def resume(settings: Settings) -> None:
    """Let automatic retraining go on after a rollback."""
    from foldin.store import Store

    store = Store(settings.store)
    if paused := store.journal.is_paused(manifest := store.serving()):
        store.journal.resume(manifest.model)
    print(f"Automatic retraining {'is resumed' if paused else 'was not paused'}.")


@app.command()
@with_settings(*COMMON)
def signal_drift(
    settings: Settings, reason: Annotated[str, typer.Argument(help="For the history.")]
) -> None:
    """Tell retrain --watch that the current model no longer fits new ratings."""
    from foldin.store import Store

    store = Store(settings.store)
    store.journal.signal_drift(model := store.serving().model, reason)
    print(f"Model {model} is marked as drifting.")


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
