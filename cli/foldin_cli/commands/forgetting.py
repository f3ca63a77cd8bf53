"""The command that forgets users."""

from typing import Annotated

import typer

from foldin.settings import Settings
from foldin_cli.options import COMMON, with_settings


@with_settings(*COMMON)
def forget(
    settings: Settings,
    users: Annotated[list[str], typer.Argument(metavar="USER...")],
    until: Annotated[
        str | None, typer.Option(metavar="TIME", help="Epoch or ISO 8601. Default: now.")
    ] = None,
) -> None:
    """Remove all ratings of some users up to now, for good."""
    import numpy as np

    from foldin.ids import as_ids
    from foldin.kafka.clients import new_admin
    from foldin.packed import packed
    from foldin.times import as_time, now, refuse_future, show_time
    from foldin_stream import forgetting

    time = now() if until is None else as_time(until)
    refuse_future(np.array([time]))
    packed(as_ids(users))  # fails on what cannot be an id
    forgetting.forget(settings, new_admin(settings), dict.fromkeys(users, time))
    print(
        f"Forgetting the ratings of {len(set(users)):,} user(s) up to {show_time(time)}. Workers "
        "do so now, and the store with its next retrain."
    )


COMMANDS = (forget,)
