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
        help="Columns without a usual name, as in user=buyer,item=2,rating=stars,time=when.",
    ),
]
