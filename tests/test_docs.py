import gzip
import os
import re
from pathlib import Path
from typing import get_args

import pytest
import scipy.sparse
import typer
from prometheus_client.metrics import MetricWrapperBase

import foldin
from foldin.event_fields import EventFields
from foldin.recipe import Recipe
from foldin.settings import TOPICS, Settings
from foldin.wire.log import LogRecord
from foldin.wire.ratings import Reason
from foldin_cli.main import app
from foldin_serve.api import lists, predictions, writes
from foldin_stream import gauges, metrics
from tests.helpers import python_of, write_csv

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readmes_python_runs(ratings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "ratings.csv", ratings)
    exec(python_of("../README.md"), names := {})
    assert "i9" not in dict(names["model"].recommend("ada", 999))


def test_the_python_for_files_and_tables_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "2024").mkdir()
    (tmp_path / "2024" / "a.csv").write_text("buyer,item,rating\nb,1,4\n")
    (tmp_path / "2023.csv.gz").write_bytes(gzip.compress(b"buyer,item,rating\na,1,3\n"))
    names = {"foldin": foldin, "frame": {"user": ["c"], "item": [1], "mark": [2]}}
    names |= {"matrix": scipy.sparse.eye_array(1), "user_ids": ["d"], "item_ids": [1]}
    read = [eval(line, names) for line in python_of("files.md").splitlines()]
    assert foldin.Ratings.joined(read).users == ["a", "b", "c", "d"]


def test_every_command_line_in_the_manual_has_real_options():
    commands = typer.main.get_command(app).commands
    text = "\n".join(page.read_text() for page in PAGES)
    lines = re.findall(r"(?:^|`|\$ )foldin ([a-z-]+)([^`#&\n]*--[^`#&\n]*)", text, re.MULTILINE)
    assert len(lines) > 20
    for name, rest in lines:
        if not name.startswith("--"):
            options = {flag for option in commands[name].params for flag in option.opts}
            assert set(re.findall(r"--[a-z-]+", rest)) <= options, name


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("existing-kafka.md", [*EventFields.__struct_fields__, *TOPICS]),
        ("messages.md", [*get_args(Reason), *LogRecord.__struct_fields__]),
    ],
)
def test_pages_name_every_field_topic_and_reason(page, names):
    assert [name for name in names if f"`{name}`" not in (ROOT / "docs" / page).read_text()] == []


def test_the_api_page_names_every_route():
    routers = lists.routes(None), predictions.routes(None), writes.routes(None, Settings())
    paths = {route.path.replace(":path", "") for router in routers for route in router.routes}
    assert [path for path in paths if path not in (ROOT / "docs" / "api.md").read_text()] == []


def test_the_reference_names_every_command_setting_and_metric():
    reference = (ROOT / "docs" / "configuration.md").read_text()
    names = [
        f"`foldin {command.callback.__name__}".replace("_", "-")
        for command in app.registered_commands
    ]
    names += [f"`{name}`" for name in Recipe.__struct_fields__]
    names += [
        f"`{name}`"
        for name in Settings.__struct_fields__
        if not isinstance(getattr(Settings(), name), dict) and name != "events"
    ]
    declared = [*vars(metrics).values(), *vars(gauges).values()]
    declared = [value for value in declared if isinstance(value, MetricWrapperBase)]
    names += [f"`{metric.describe()[0].name}" for metric in declared]
    assert [name for name in names if name not in reference] == []


@pytest.mark.parametrize("page", PAGES, ids=os.path.basename)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[\w-]+)?\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
