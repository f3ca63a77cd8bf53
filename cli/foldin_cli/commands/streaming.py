"""Commands that run, feed and watch the stream."""

import signal
import sys
from typing import Annotated

import typer

from foldin.settings import Settings
from foldin_cli.file_options import Columns, Files
from foldin_cli.garbage import collect_as_usual
from foldin_cli.logs import log_as_a_service
from foldin_cli.options import COMMON, AsJson, with_settings
from foldin_cli.processes import stop_on_signal
from foldin_cli.terminal import read_aloud


@with_settings("metrics_port", "log_format", *COMMON)
def stream(settings: Settings) -> None:
    """Turn rating events into factor updates. Creates missing topics."""
    stop = stop_on_signal()
    log_as_a_service(settings)
    from foldin_stream.worker import run

    run(settings, stop)


@with_settings("serve_port", "serve_host", "items", "log_format", *COMMON)
def serve(settings: Settings) -> None:
    """Serve the drift dashboard and recommendations over HTTP."""
    log_as_a_service(settings)
    collect_as_usual()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    from foldin_serve import app

    app.serve(settings)


@with_settings(*COMMON)
def produce(
    settings: Settings,
    files: Files,
    columns: Columns = None,
) -> None:
    """Send the ratings of files as events."""
    ratings = read_aloud(files, columns, settings.scale)
    from foldin_cli.produce import RatingsProducer

    RatingsProducer(settings).send(ratings, show_progress=True)
    print(f"Sent {len(ratings):,} events to {settings.names.ratings}")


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


@with_settings(*COMMON)
def status(settings: Settings, as_json: AsJson = False) -> None:
    """Show the model, the verdict, the lag, the workers and the dead letters."""
    from foldin_cli.status import print_status

    print_status(settings, as_json)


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


@with_settings(*COMMON)
def accept_gap(settings: Settings) -> None:
    """Let the stream go on without events that were lost before it read them."""
    from foldin.kafka.clients import new_admin
    from foldin_stream import resuming

    gap = resuming.accept_gap(settings, new_admin(settings))
    print(f"Accepted: {gap}. foldin stream can start." if gap else "There is no gap.")


COMMANDS = stream, serve, produce, tail, status, dlq, topics, accept_gap
