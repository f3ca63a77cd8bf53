import os
from contextlib import ExitStack

import docker
import pytest

from foldin_cli.broker.server import running_broker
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
