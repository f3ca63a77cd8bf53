import os
import uuid
from contextlib import ExitStack

import docker
import pytest

from foldin.places import place
from foldin_cli.broker.server import running_broker
from tests.integration import s3
from tests.integration.deployment import Deployment


def docker_answers():
    try:
        return docker.from_env(timeout=5).ping()
    except docker.errors.DockerException:
        return False


@pytest.fixture(scope="session")
def bootstrap(tmp_path_factory):
    if given := os.environ.get("FOLDIN_TEST_BOOTSTRAP"):
        yield given
    elif docker_answers():
        from testcontainers.community.kafka import KafkaContainer

        container = KafkaContainer().with_kraft()
        container.with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
        container.with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
        with container:
            yield container.get_bootstrap_server()
    else:
        with running_broker(tmp_path_factory.mktemp("kafka")) as broker:
            yield broker.bootstrap


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with s3.running_s3(tmp_path_factory.mktemp("s3")):
        yield


@pytest.fixture
def bucket(s3_server):
    """An empty folder in one."""
    return place(f"s3://{s3.BUCKET}/{uuid.uuid4().hex}")


@pytest.fixture
def empty(bootstrap, tmp_path):
    """Topics and a store of its own, with no snapshot and no worker yet."""
    with ExitStack() as cleanup:
        yield Deployment(bootstrap, tmp_path, cleanup)
    for log in tmp_path.glob("*.log"):
        print(log.read_text())  # shown if the test failed


@pytest.fixture
def trained(empty, snapshot):
    empty.store.promote(snapshot, None, shards=4, log=None)
    return empty
