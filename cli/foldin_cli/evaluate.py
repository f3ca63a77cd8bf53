"""Running experiments, and printing their tables."""

from pathlib import Path

import rich.box
import rich.table
from rich.console import Console

from foldin.errors import InputError
from foldin.recipe import Recipe
from foldin.settings import Settings
from foldin_cli.terminal import first_of, read_aloud, working
from foldin_evaluate.experiments import EXPERIMENTS
from foldin_evaluate.report import write_report
from foldin_evaluate.results import Evaluation, Section
from foldin_evaluate.study import Study


def run_evaluation(
    files: list[str],
    columns: str | None,
    names: list[str] | None,
    out: Path,
    settings: Settings,
) -> None:
    for name in names or []:
        if name not in EXPERIMENTS:
            raise InputError(f"there is no experiment {name!r}; there are {', '.join(EXPERIMENTS)}")
    study = Study.of(read_aloud(files, columns, settings.scale), Recipe().changed(**settings.model))
    out.mkdir(parents=True, exist_ok=True)

    sections = {}
    for name in dict.fromkeys(names or EXPERIMENTS):
        with working(f"Running {name}") as report:
            sections[name] = EXPERIMENTS[name](study, report)
        _print(sections[name])
    shown = [first_of([file]) for file in files]
    evaluation = Evaluation(shown, study.summary, study.recipe, sections)
    print("Wrote {} and {}".format(*write_report(evaluation, out)))


def _print(section: Section) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    console.rule(section.title, align="left")
    console.print(section.finding)
    if section.setting:
        console.print(f"\nFor the config file:\n\n{section.setting}")
    for table in section.tables:
        shown = rich.table.Table(box=rich.box.SIMPLE_HEAD)
        for at, column in enumerate(table.columns):
            shown.add_column(column, justify="right" if at else "left")
        for row in table.texts():
            shown.add_row(*row)
        console.print(f"\n{table.title}", style="bold")
        console.print(shown)
    if not section.tables:
        console.print()
