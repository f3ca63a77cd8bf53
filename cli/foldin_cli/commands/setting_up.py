"""Commands that show how foldin is set up. They change nothing."""

from typing import Annotated

import msgspec
import typer

from foldin.settings import Settings
from foldin_cli.options import COMMON, AsJson, with_settings


@with_settings(*COMMON)
def check(
    settings: Settings,
    topic: Annotated[str | None, typer.Argument(help="Default: the ratings topic.")] = None,
    sample: Annotated[int, typer.Option(min=1, max=1_000_000, metavar="N", help="Records.")] = 1000,
    as_json: AsJson = False,
) -> None:
    """Show how a topic's latest records would be read."""
    from foldin_cli.check import print_check

    topics = settings.topics | ({"ratings": topic} if topic else {})
    print_check(msgspec.structs.replace(settings, topics=topics), sample, as_json)


@with_settings(*COMMON)
def config(settings: Settings, as_json: AsJson = False) -> None:
    """Print the settings in effect, as TOML, with secrets hidden."""
    print((msgspec.json if as_json else msgspec.toml).encode(settings.shown()).decode().rstrip())


COMMANDS = check, config
