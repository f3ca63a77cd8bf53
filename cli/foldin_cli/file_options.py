"""The arguments of the commands that read rating files."""

from typing import Annotated

import typer

Files = Annotated[
    list[str],
    typer.Argument(help="Rating files or folders, local or at s3://, or - for standard input."),
]
Columns = Annotated[
    str | None,
    typer.Option(
        metavar="ROLE=NAME,...",
        help="The user, item, rating or time, by name or position: user=buyer,item=2",
    ),
]
