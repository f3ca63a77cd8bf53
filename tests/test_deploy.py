import re
import subprocess
import tomllib
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from foldin.configuration import read_settings
from tests.deploy_files import (
    DEPLOY,
    compose_config,
    compose_services,
    container_of,
    manifests,
    of_kind,
    pods,
    scaling_trigger,
)
from tests.helpers import program
from tests.test_imports import PACKAGES, ROOT

DOCKERFILE = (DEPLOY / "Dockerfile").read_text()


def promtool(*arguments):
    result = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_image_is_given_every_package_and_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    given = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)
    (pins,) = re.findall(r"COPY (requirements/\S+)", DOCKERFILE)
    folders = {package.parent.name for package in PACKAGES}
    assert set(given) == {"pyproject.toml", project["readme"], pins, *folders}

    def pinned(file):
        return dict(re.findall(r"^([\w-]+)==(\S+)", (ROOT / file).read_text(), re.M))

    assert pinned(pins).items() <= pinned("requirements/test.txt").items()
    wanted = sum(project["optional-dependencies"].values(), project["dependencies"])
    assert {re.match(r"[\w-]+", line)[0] for line in wanted} <= pinned(pins).keys()


def test_compose_publishes_on_loopback_and_mounts_files_that_exist():
    services = compose_services().values()
    ports = [port for service in services for port in service.get("ports", [])]
    assert {port.get("host_ip") for port in ports} == {"127.0.0.1"}
    mounts = [m for service in services for m in service["volumes"] if m["type"] == "bind"]
    assert {(Path(m["source"]).exists(), m.get("read_only")) for m in mounts} == {(True, True)}


def test_compose_has_no_default_token():
    result = compose_config()
    assert result.returncode != 0
    assert "FOLDIN_SERVE_TOKEN" in result.stderr


def test_the_stacks_prometheus_settings_are_valid():
    promtool("check", "config", "--syntax-only", DEPLOY / "compose/prometheus.yml")


def test_grafana_is_pointed_at_prometheus_and_the_dashboard():
    grafana, (port,) = compose_services()["grafana"], compose_services()["prometheus"]["ports"]
    assert grafana["environment"]["PROMETHEUS_URL"] == f"http://prometheus:{port['target']}"
    settings = yaml.safe_load((DEPLOY / "grafana/provisioning/dashboards/foldin.yml").read_text())
    dashboard = f"{settings['providers'][0]['options']['path']}/foldin.json"
    assert dashboard in [mount["target"] for mount in grafana["volumes"]]


@pytest.mark.parametrize("version", ["1.30", "1.37"])
def test_the_manifests_fit_kubernetes_schemas(version):
    built_in = [manifest for manifest in manifests() if manifest["kind"] != "ScaledObject"]
    assert {kubernetes_validate.validate(m, version, strict=True) for m in built_in} == {version}


def test_selectors_find_their_pods():
    labels = {f"foldin-{name}": pod["metadata"]["labels"] for name, pod in pods().items()}
    for manifest in *of_kind("Deployment"), *of_kind("Service"), *of_kind("PodDisruptionBudget"):
        selector = manifest["spec"]["selector"]
        assert selector.get("matchLabels", selector) == labels[manifest["metadata"]["name"]]


@pytest.mark.parametrize("name", ["stream", "retrain", "serve"])
def test_a_pod_runs_composes_command_as_the_images_user(name):
    pod, container = pods()[name]["spec"], container_of(pods()[name])
    (user,) = map(int, re.findall(r"^USER (\d+)$", DOCKERFILE, re.M))
    assert pod["securityContext"]["runAsUser"] == user != 0
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert container["args"] == compose_services()[name]["command"]


def test_workers_are_scaled_up_to_the_shards():
    (scaler,) = of_kind("ScaledObject")
    replicas = {d["metadata"]["name"]: d["spec"].get("replicas") for d in of_kind("Deployment")}
    assert replicas[scaler["spec"]["scaleTargetRef"]["name"]] is None
    shards = read_settings(DEPLOY / "kubernetes/foldin.toml").shards
    assert scaler["spec"]["maxReplicaCount"] == shards


@pytest.mark.parametrize(
    ("workers", "lags"),
    [([(600, 0.25), (6, 40)], [40]), ([(600, 0.25), (0, 0)], [0.25]), ([(0, 0)], [0]), ([], [])],
    ids=["one behind", "one idle", "no events", "no metrics"],
)
def test_scaling_follows_the_slowest_worker(workers, lags, tmp_path):
    series = [
        {
            "series": f'foldin_latency_seconds_{part}{{job="foldin", instance="{at}"}}',
            "values": f"0+{growth}x5",
        }
        for at, (batches, seconds) in enumerate(workers)
        for part, growth in [("count", batches), ("sum", batches * seconds)]
    ]
    check = {
        "expr": f"round({scaling_trigger()['query']}, 0.25)",
        "eval_time": "5m",
        "exp_samples": [{"labels": "{}", "value": lag} for lag in lags],
    }
    test = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (tmp_path / "test.yml").write_text(yaml.dump({"tests": [test]}))
    promtool("test", "rules", tmp_path / "test.yml")
