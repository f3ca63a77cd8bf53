import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BUILD = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]
PACKAGES = [ROOT / folder for folder in BUILD["targets"]["wheel"]["packages"]]
OURS = {package.name for package in PACKAGES}
NOT_SHIPPED = {"tests", "benchmarks", "examples"}


def imports_of(file):
    """The line and top-level package of each import, inside functions too."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name.partition(".")[0]) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.lineno, node.module.partition(".")[0]


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.name)
def test_only_the_cli_imports_more_than_core(package):
    allowed = OURS if package.name == "foldin_cli" else {"foldin", package.name}
    found = {
        f"{file.relative_to(ROOT)}:{line} imports {name}": name
        for file in package.rglob("*.py")
        for line, name in imports_of(file)
        if name in OURS | NOT_SHIPPED
    }
    assert "foldin" in found.values()
    assert [place for place, name in found.items() if name not in allowed] == []


@pytest.mark.parametrize("arguments", [["-c", "import foldin"], ["-m", "foldin_cli", "--help"]])
def test_starting_loads_no_numba_kafka_or_spark(arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "foldin" in loaded
    assert loaded & {"numba", "confluent_kafka", "pyspark"} == set()


def test_the_store_is_written_and_read_without_pandas(tmp_path):
    script = """
import sys
from foldin import Ratings, load
from foldin.recipe import Recipe
from foldin.store import Store
from foldin.training import snapshot_of

snapshot = snapshot_of(Ratings(["a", "é"], ["x", "y"], [1, 2]), Recipe(rank=2))
Store(sys.argv[1]).promote(snapshot, None, 2, None)
load(sys.argv[1])
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
