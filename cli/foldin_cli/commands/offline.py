"""Commands that answer from the store's current snapshot, with no Kafka."""

from pathlib import Path
from typing import Annotated

import typer

from foldin.errors import InputError
from foldin.settings import Settings
from foldin_cli.options import with_settings
from foldin_cli.terminal import printable

_WHERE = "store", "config"
Out = Annotated[Path | None, typer.Option(metavar="FILE", help="A .parquet or .csv file.")]


@with_settings(*_WHERE)
def predict(
    settings: Settings, user: str, items: Annotated[list[str], typer.Argument(metavar="ITEM...")]
) -> None:
    """Predict a user's ratings, each with a 90% interval."""
    from foldin_cli.offline import predictions

    for item, note, (rating, low, high) in predictions(settings, user, items):
        print(f"{printable(item)}\t{rating:.3g}\t({low:.3g} to {high:.3g}){note}")


@with_settings(*_WHERE)
def recommend(
    settings: Settings,
    user: Annotated[str | None, typer.Argument(help="Default: all users, into --out.")] = None,
    n: Annotated[int, typer.Option("-n", min=1, max=1000, help="Items for each.")] = 10,
    out: Out = None,
) -> None:
    """List the best items that a user has not rated, or write all users' lists."""
    from foldin_cli import offline

    if out:
        print(f"Wrote {offline.write_lists(settings, user, n, out):,} rows to {out}")
    elif user is None:
        raise InputError("name a user, or a file for all users with --out")
    else:
        for item, score in offline.list_for(settings, user, n):
            print(f"{printable(item)}\t{score:.3f}")


@with_settings(*_WHERE)
def export(
    settings: Settings, out: Annotated[Path, typer.Argument(help="A .parquet or .csv file.")]
) -> None:
    """Write every user's and item's vector, as the stream publishes them."""
    from foldin_cli.offline import write_vectors

    print(f"Wrote {write_vectors(settings, out):,} vectors to {out}")


COMMANDS = predict, recommend, export
