"""Compose's services from an empty store to a model, then Kubernetes' pods on what they left."""

import json
import re
import subprocess
from contextlib import ExitStack

import psutil
import pytest
import requests
from confluent_kafka import Producer

from tests.deploy_files import TOKEN, compose_services, container_of, pods, scaling_trigger
from tests.helpers import as_tuples
from tests.integration.deployment import Reader, eventually
from tests.integration.stack import Stack

BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture
def stack(tmp_path):
    with ExitStack() as cleanup:
        yield Stack(tmp_path, cleanup)
    for log in sorted(tmp_path.glob("*.log")):
        print(log.read_text())  # shown if the test failed


def wait_until_healthy(name, container):
    _, *command = compose_services()[name]["healthcheck"]["test"]
    container.answers("/healthz", 200)
    subprocess.run(container.local(command), check=True)


def wait_for_probes(name, container):
    declared = container_of(pods()[name])
    (port,) = declared["ports"]
    for probe in "startupProbe", "livenessProbe", "readinessProbe":
        assert declared[probe]["httpGet"]["port"] == port["name"]
        container.answers(declared[probe]["httpGet"]["path"], 200)


def rating_becomes_a_factor(user, api, factors):
    event = {"user": user, "item": "i1", "rating": 4}
    reply = requests.post(f"{api.url}/ratings", json=[event], headers=BEARER, timeout=30)
    assert reply.status_code == 202, reply.text

    def published_and_served():
        assert f"user:{user}".encode() in {record.key() for record in factors.read()}
        url = f"{api.url}/users/{user}/recommendations"
        answer = requests.get(url, headers=BEARER, timeout=30).json()
        assert (answer.get("model"), answer.get("ratings")) == (1, 1)

    eventually(published_and_served)
    assert api.probe(f"/users/{user}/recommendations")[0] == 401


def wait_for_answer(prometheus, query, *values):
    def check():
        reply = requests.get(f"{prometheus.url}/api/v1/query", {"query": query}, timeout=9).json()
        assert tuple(float(found["value"][1]) for found in reply["data"]["result"]) == values

    prometheus.answers("/-/ready", 200)
    eventually(check)


def stop_cleanly(*containers):
    for container in containers:
        container.process.terminate()
    for container in containers:
        assert container.process.wait(40) == 0
        assert not re.search('Traceback|"level": "(error|critical)"', container.log.read_text())


@pytest.mark.timeout(600)
def test_the_deployed_commands_work_together(stack, ratings):
    client = {"bootstrap.servers": stack.start_kafka(), "log_level": 0}
    replicas = compose_services()["stream"]["deploy"]["replicas"]
    workers = [stack.start_service("stream") for _ in range(replicas)]
    for worker in workers:
        wait_until_healthy("stream", worker)
    eventually(lambda: workers[0].has_logged("reading ratings"))
    retrainer, api = stack.start_service("retrain"), stack.start_service("serve")
    prometheus = stack.start_prometheus({("stream", 9400): workers, ("serve", 8080): [api]})
    wait_until_healthy("serve", api)

    producer, factors = Producer(client), Reader(client, "factors", stack.cleanup)
    for user, item, rating, _ in as_tuples(ratings[:2000]):
        producer.produce("ratings", json.dumps({"user": user, "item": item, "rating": rating}))
    assert producer.flush(30) == 0
    eventually(lambda: retrainer.has_logged("promoted model 1"), seconds=400)
    assert "java" in {child.name() for child in psutil.Process(retrainer.process.pid).children()}
    api.answers("/readyz", 200)
    rating_becomes_a_factor("ada", api, factors)

    wait_for_answer(prometheus, "sum(up)", replicas + 1)
    wait_for_answer(prometheus, "foldin_model", *[1] * replicas)
    wait_for_answer(prometheus, "sum(job:foldin_verdict:max)", 1)
    wait_for_answer(prometheus, f"{scaling_trigger()['query']} >= bool 0", 1)
    wait_for_answer(prometheus, "ALERTS{alertname='FoldinSilent'}")
    stop_cleanly(*workers, retrainer, api)

    worker, retrainer, api = map(stack.start_pod, ["stream", "retrain", "serve"])
    wait_for_probes("stream", worker)
    wait_for_probes("serve", api)
    rating_becomes_a_factor("bea", api, factors)
    eventually(lambda: retrainer.has_logged("watching"))
    stop_cleanly(worker, retrainer, api)
