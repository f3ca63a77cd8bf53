"""The wheel, with the base requirements alone, in an environment outside the checkout."""

import os
import re
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from foldin_cli.broker.server import free_port
from tests.helpers import assert_one_line_error
from tests.test_imports import PACKAGES, ROOT

pytestmark = pytest.mark.timeout(600)


def run(*command, **options):
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    env |= options.pop("env", {})
    return subprocess.run(command, env=env, capture_output=True, text=True, **options)


def succeeds(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    succeeds(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def foldin(wheel, tmp_path_factory):
    """The installed command."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    pip = sys.executable, "-m", "pip", "--python", folder / "bin" / "python"
    install = *pip, "install", "--no-compile", "--no-deps"
    succeeds(*install, "--require-hashes", "-r", ROOT / "requirements" / "base.txt")
    succeeds(*install, wheel)
    succeeds(*pip, "check")
    if (java := Path(sys.prefix, "bin", "java")).exists():  # where make puts it
        (folder / "bin" / "java").symlink_to(java)
    return folder / "bin" / "foldin"


def test_the_wheel_has_every_file_of_the_packages(wheel):
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert shipped == {
        file.relative_to(package.parent).as_posix()
        for package in PACKAGES
        for file in package.rglob("[!.]*")
        if file.is_file() and "__pycache__" not in file.parts
    }
    assert {f"{package.name}/py.typed" for package in PACKAGES} <= shipped
    assert "foldin_serve/static/index.html" in shipped


def test_the_demo_reports_and_cleans_up(foldin, tmp_path):
    report = succeeds(foldin, "demo", "--once", cwd=tmp_path, env={"TMPDIR": str(tmp_path)})
    assert "synthetic" in report
    frozen, live = map(float, re.findall(r"RMSE, \w+ +([\d.]+)", report))
    assert live < frozen
    assert len(set(re.findall(r"top 5: (.*)", report))) == 3
    assert re.findall(r"The verdict: (\w+)", report) == ["healthy", "drift", "healthy"]
    assert not list(tmp_path.glob("foldin-demo-*"))


@pytest.mark.parametrize(
    ("extra", "options"), [("spark", ["--engine", "spark"]), ("s3", ["--store", "s3://bucket/a"])]
)
def test_a_missing_extra_is_named(foldin, extra, options, tmp_path):
    (tmp_path / "ratings.csv").write_text("1,2,3\n")
    nowhere = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{free_port()}",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "none",
        "AWS_SECRET_ACCESS_KEY": "none",
    }
    result = run(foldin, "train", "ratings.csv", *options, cwd=tmp_path, env=nowhere)
    assert_one_line_error(result, "pip install", f"[{extra}]")
