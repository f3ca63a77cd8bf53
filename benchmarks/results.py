"""Putting results in docs/performance.md, and drawing how far each is from its peer."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from benchmarks.common import OPTIONS

DOCS = Path(__file__).parent.parent / "docs"


class Lead(NamedTuple):
    """How many times better than the best peer: faster, or smaller."""

    work: str
    times: float
    goal: float

    def __str__(self) -> str:
        """Rounded down, so that a miss never reads as a hit."""
        return f"{math.floor(10 * self.times) / 10:g}×"  # noqa: RUF001


def publish(
    name: str, header: Sequence[str], rows: Iterable[Sequence[object]], leads: Sequence[Lead] = ()
) -> None:
    """Prints the table. With --write, it also replaces the page's table of that name."""
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    table = "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])
    print(table, end="\n\n", flush=True)
    if not OPTIONS.write:
        return
    page = DOCS / "performance.md"
    place = re.compile(rf"(?<=<!-- {name} -->\n)(\|.*\n)*")
    text, found = place.subn(lambda _: f"{table}\n", page.read_text())
    if not found:
        raise LookupError(f"{page.name} has no place for {name}")
    page.write_text(text)
    if leads:
        kept = DOCS / "performance.json"
        every = (json.loads(kept.read_text()) if kept.exists() else {}) | {name: leads}
        kept.write_text(json.dumps(every, indent=1, ensure_ascii=False) + "\n")
        _draw([Lead(*lead) for _, own in sorted(every.items(), reverse=True) for lead in own])


def _draw(leads: list[Lead]) -> None:
    figure = Figure(figsize=(9.5, 1.1 + 0.27 * len(leads)), layout="constrained")
    axes, (works, times, goals) = figure.subplots(), zip(*leads, strict=True)
    for met, colour, label in (True, "#0072b2", "goal met"), (False, "#d55e00", "goal missed"):
        own = [at for at, lead in enumerate(leads) if (lead.times >= lead.goal) == met]
        axes.barh(own, [times[at] - 1 for at in own], 0.6, 1, color=colour, label=label)
    axes.plot(goals, range(len(leads)), "|", color="black", markersize=13, label="goal")
    axes.axvline(1, color="#777777", linewidth=0.8)
    ticks = [tick for tick in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100) if tick < 2 * max(times)]
    axes.set(xscale="log", xlabel="Times faster, or smaller, than what it is measured beside")
    axes.set_xticks(ticks, map("{:g}".format, ticks))
    axes.set_xlim(min(1, *times, *goals) / 1.3, max(*times, *goals) * 1.3)
    axes.set_yticks(range(len(leads)), works)
    axes.set_ylim(len(leads) - 0.4, -0.6)
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    figure.savefig(DOCS / "performance.png", dpi=100)
