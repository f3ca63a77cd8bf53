"""deploy/, as Compose and kustomize read it."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path

import yaml

from tests.helpers import program

DEPLOY = Path(__file__).parent.parent / "deploy"
TOKEN = "a-token-for-the-tests"


def compose_config(**variables):
    command = [program("docker-compose"), "--env-file", os.devnull, "config", "--format", "json"]
    return subprocess.run(command, cwd=DEPLOY, env=variables, capture_output=True, text=True)


@cache
def compose_services():
    result = compose_config(FOLDIN_SERVE_TOKEN=TOKEN)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


@cache
def manifests():
    command = [program("kustomize"), "build", DEPLOY / "kubernetes"]
    return list(yaml.safe_load_all(subprocess.check_output(command)))


def of_kind(kind):
    return [manifest for manifest in manifests() if manifest["kind"] == kind]


def pods():
    """Each deployment's template, by the command that it runs."""
    templates = (deployment["spec"]["template"] for deployment in of_kind("Deployment"))
    return {container_of(template)["args"][0]: template for template in templates}


def container_of(pod):
    (container,) = pod["spec"]["containers"]
    return container


def scaling_trigger():
    (scaler,) = of_kind("ScaledObject")
    (trigger,) = scaler["spec"]["triggers"]
    return trigger["metadata"]
