"""Commands that make and manage snapshots."""

import signal
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from foldin.errors import FoldinError
from foldin.settings import Settings
from foldin_cli.file_options import Columns, Files
from foldin_cli.garbage import collect_as_usual
from foldin_cli.logs import log_as_a_service
from foldin_cli.options import COMMON, ENGINE, MODEL, AsJson, with_settings
from foldin_cli.terminal import first_of, say_understood, sweeping, working

if TYPE_CHECKING:
    from foldin.store import Manifest

Force = Annotated[bool, typer.Option("--force", help="Promote it even if the gate objects.")]
ChangeRank = Annotated[bool, typer.Option("--change-rank", help="Allow another rank.")]


@with_settings(*ENGINE, *MODEL, *COMMON)
def train(
    settings: Settings,
    files: Files,
    columns: Columns = None,
    force: Force = False,
    change_rank: ChangeRank = False,
) -> None:
    """Make a snapshot from rating files and all ratings that the store already has."""
    from foldin_batch import jobs
    from foldin_batch.candidate import Request

    request = Request(f"train {first_of(files)}", force=force, change_rank=change_rank)
    with sweeping("Training") as on_sweep:
        manifest = jobs.train(settings, files, on_sweep, request, columns, say_understood)
    _announce(manifest, settings.store)


@with_settings(*ENGINE, "log_format", *MODEL, *COMMON)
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
        collect_as_usual()
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        scheduler.watch(settings)
    if if_due:
        due, request = scheduler.Lookout(settings).look()
        if not due:
            print(f"Not due: {request.trigger}")
            return
    with sweeping("Retraining") as on_sweep:
        manifest = jobs.retrain(settings, on_sweep, request)
    _announce(manifest, settings.store)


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


@with_settings(*ENGINE, *COMMON)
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


@with_settings(*COMMON)
def resume(settings: Settings) -> None:
    """Let automatic retraining go on after a rollback."""
    from foldin.store import Store

    store = Store(settings.store)
    if paused := store.journal.is_paused(manifest := store.serving()):
        store.journal.resume(manifest.model)
    print(f"Automatic retraining {'is resumed' if paused else 'was not paused'}.")


@with_settings(*COMMON)
def signal_drift(
    settings: Settings, reason: Annotated[str, typer.Argument(help="For the history.")]
) -> None:
    """Tell retrain --watch that the current model no longer fits new ratings."""
    from foldin.store import Store

    store = Store(settings.store)
    store.journal.signal_drift(model := store.serving().model, reason)
    print(f"Model {model} is marked as drifting.")


def _announce(manifest: "Manifest", store: str) -> None:
    facts = manifest.facts
    low, high = facts.rating_range
    print(
        f"Model {manifest.model} is in {store}: {facts.ratings:,} ratings "
        f"from {low:g} to {high:g}, rank {facts.recipe.rank}, {facts.sweeps} sweeps"
    )


COMMANDS = train, retrain, snapshots, rollback, resume, signal_drift
