"""What an experiment finds, in a form that the terminal, the JSON and the page all show."""

from typing import Literal

import msgspec

from foldin.recipe import Recipe

Cell = str | int | float | None


class Table(msgspec.Struct):
    """With a `plot`, each later column is also drawn against the first."""

    title: str
    columns: list[str]
    rows: list[list[Cell]]
    unit: str = "RMSE"
    form: str = ".4f"
    plot: Literal["linear", "log x", "log y", "log both"] | None = None

    def texts(self) -> list[list[str]]:
        return [
            [_text(row[0], "g"), *(_text(cell, self.form) for cell in row[1:])] for row in self.rows
        ]


class Section(msgspec.Struct):
    title: str
    finding: str
    method: str = ""
    tables: list[Table] = []
    setting: str | None = None  # TOML


class Summary(msgspec.Struct):
    ratings: int
    users: int
    items: int


class Evaluation(msgspec.Struct):
    files: list[str]
    data: Summary
    recipe: Recipe
    experiments: dict[str, Section]


def _text(cell: Cell, form: str) -> str:
    if isinstance(cell, int):
        return f"{cell:,}"
    return format(cell, form) if isinstance(cell, float) else cell or ""
