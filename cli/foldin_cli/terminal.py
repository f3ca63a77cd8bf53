"""Progress and messages. They go to standard error; results go to standard output."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from rich.console import Console
from rich.progress import track
from rich.text import Text

if TYPE_CHECKING:
    from foldin.als.loop import OnSweep, Progress
    from foldin.files.summary import Summary
    from foldin.ratings import Ratings
    from foldin.scale import Scale

Item = TypeVar("Item")
_console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    _console.print(message)


def printable(text: str) -> str:
    """Users' text, with nothing that a terminal would act on."""
    return text if text.isprintable() else ascii(text)


def counted(items: Iterable[Item], total: int, doing: str) -> Iterable[Item]:
    if not _console.is_terminal:
        say(f"{doing}...")
        return items
    return track(items, doing, total, console=_console, transient=True)


@contextmanager
def working(doing: str) -> Iterator[Callable[[str], None]]:
    """A spinner, or plain lines where there is no terminal. Gives a function to report with."""
    if not _console.is_terminal:
        say(f"{doing}...")
        yield lambda news: say(f"  {news}")
        return
    with _console.status(Text(doing)) as status:
        yield lambda news: status.update(Text(f"{doing}: {news}"))


@contextmanager
def sweeping(doing: str) -> Iterator["OnSweep"]:
    def describe(progress: "Progress") -> str:
        rmse = progress.validation_rmse
        return f"sweep {progress.sweeps}" + (f", validation RMSE {rmse:.4f}" if rmse else "")

    with working(doing) as report:
        yield lambda progress: report(describe(progress))


def read_aloud(files: list[str], columns: str | None, scale: "Scale | None") -> "Ratings":
    with working(f"Reading {first_of(files)}"):
        from foldin.files.reading import read_files
        from foldin.files.summary import Summary

        reading = read_files(files, columns, scale)
    say_understood(Summary.of(reading))
    return reading.ratings


def say_understood(summary: "Summary") -> None:
    say(printable(str(summary)))


def first_of(files: list[str]) -> str:
    first = "standard input" if files[0] == "-" else Path(files[0]).name
    return first + (f" and {len(files) - 1} more" if files[1:] else "")
