"""An evaluation as JSON, and as one page that needs no other file."""

from pathlib import Path

import jinja2
import msgspec

from foldin_evaluate.plots import plot
from foldin_evaluate.results import Evaluation


def write_report(evaluation: Evaluation, folder: Path) -> tuple[Path, Path]:
    page, data = folder / "report.html", folder / "results.json"
    data.write_bytes(msgspec.json.format(msgspec.json.encode(evaluation)) + b"\n")
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    html = templates.get_template("report.html").render(evaluation=evaluation, plot=plot)
    page.write_text(html, "utf-8")
    return page, data
