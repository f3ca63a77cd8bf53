import os
import re
from pathlib import Path

import pytest
from prometheus_client.metrics import MetricWrapperBase

from foldin.recipe import Recipe
from foldin.settings import Settings
from foldin_cli.main import app
from foldin_stream import gauges, metrics
from tests.helpers import write_csv

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readmes_python_runs(ratings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "ratings.csv", ratings)
    (code,) = re.findall(r"```python\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
    exec(code, names := {})
    assert "i9" not in dict(names["model"].recommend("ada", 999))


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
