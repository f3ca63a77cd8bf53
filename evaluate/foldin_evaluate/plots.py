"""A table as a line chart in SVG."""

import io
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from foldin_evaluate.results import Table

_COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"
_STYLES = "o-", "s--", "^-.", "D:", "v-"
_INK = "#777777"  # reads on a light page and on a dark one
_THEME: Any = {
    "svg.fonttype": "none",
    "font.family": "sans-serif",
    "axes.spines.top": False,
    "axes.spines.right": False,
} | dict.fromkeys(
    ["text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"], _INK
)


def plot(table: Table) -> str:
    x, *series = np.array(table.rows, float).T
    with matplotlib.rc_context(_THEME):
        figure = Figure(figsize=(5.4, 3.5), layout="constrained")
        axes = figure.subplots()
        for y, name, style, colour in zip(
            series, table.columns[1:], cycle(_STYLES), cycle(_COLOURS)
        ):
            axes.plot(x, y, style, color=colour, label=name, markersize=4, linewidth=1.5)
        axes.locator_params("x", nbins=5)
        axes.set(xlabel=table.columns[0], ylabel=table.unit)
        for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
            if table.plot in (f"log {name}", "log both"):
                axes.set(**{f"{name}scale": "log"})
                low, high = axis.get_view_interval()
                axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
                axis.set_minor_formatter(NullFormatter())
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(value, 9):,.10g}"))
        axes.grid(alpha=0.2)
        figure.legend(loc="outside upper center", ncols=3 if len(series) == 5 else 2, frameon=False)
        svg = io.StringIO()
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(svg, format="svg", transparent=True, metadata=unsigned)
    return svg.getvalue()[svg.getvalue().index("<svg") :]
