import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from foldin.drift.verdict import RULES
from tests.helpers import program

ROOT = Path(__file__).parent.parent
FOLDER = ROOT / "deploy" / "prometheus"
TESTS = sorted(FOLDER.glob("*.test.yml"))


@pytest.mark.parametrize("task", [["check", "config", "prometheus.yml"], ["test", "rules", *TESTS]])
def test_promtool_passes(task):
    result = subprocess.run(
        [program("promtool"), *task], cwd=FOLDER, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_alert_is_tested_and_has_a_runbook_entry():
    rules = yaml.safe_load((FOLDER / "rules.yml").read_text())["groups"][0]["rules"]
    alerts = {rule["alert"] for rule in rules if "alert" in rule}
    assert alerts == set(re.findall(r"alertname: (\w+)", "".join(map(Path.read_text, TESTS))))
    assert alerts == set(
        re.findall(r"^## (Foldin\w+)", (ROOT / "docs/alerts.md").read_text(), re.M)
    )


def test_grafanas_bands_are_the_verdicts():
    bands = {
        panel["targets"][0]["legendFormat"]: [step["value"] for step in limits["steps"][-2:]]
        for panel in json.loads((ROOT / "deploy/grafana/foldin.json").read_text())["panels"]
        if (limits := panel.get("fieldConfig", {}).get("defaults", {}).get("thresholds"))
    }
    assert bands == {name: [rule.warning, rule.drift] for name, rule in RULES.items() if rule.drift}
