"""A cluster as a provider runs it: SASL over TLS, an authorizer, and no right to create topics."""

import base64
import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from foldin.java import java_home
from foldin_cli.broker import server
from foldin_cli.broker.server import HOST, free_port
from tests.helpers import LATER
from tests.integration.deployment import Deployment, eventually
from tests.reference import expected_table

PASSWORD = "only-for-this-test"
TOKEN_SECONDS = 3
OPERATIONS = {"DescribeConfigs": "DESCRIBE_CONFIGS"}


def token(_):
    """What `oauth_callback` names: an unsigned token, which Kafka's test validator accepts."""
    expiry = time.time() + TOKEN_SECONDS
    parts = {"alg": "none"}, {"sub": "foldin", "iat": time.time() - 1, "exp": expiry}
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in parts)
    return b".".join([*encoded, b""]).decode(), expiry


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The administrator's address, foldin's address, and the broker's certificate."""
    folder, admin_port, port = tmp_path_factory.mktemp("secure"), free_port(), free_port()
    keytool = [java_home() / "bin" / "keytool", "-keystore", "keys.p12", "-storepass", PASSWORD]
    for job in (
        ["-genkeypair", "-keyalg", "EC", "-dname", "CN=test", "-ext", f"SAN=IP:{HOST}"],
        ["-exportcert", "-rfc", "-file", "certificate.pem"],
    ):
        subprocess.run([*keytool, *job], cwd=folder, check=True, capture_output=True)
    module = "org.apache.kafka.common.security"
    properties = server.lone_properties(admin_port)
    properties |= {
        "listeners": f"{properties['listeners']},SASL_SSL://{HOST}:{port}",
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL"
        ),
        "ssl.keystore.location": "keys.p12",
        "ssl.keystore.password": PASSWORD,
        "sasl.enabled.mechanisms": "PLAIN,OAUTHBEARER",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'{module}.plain.PlainLoginModule required user_foldin="{PASSWORD}";'
        ),
        "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": (
            f"{module}.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker";'
        ),
        "connections.max.reauth.ms": 3_600_000,  # so that a session ends with its token
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    with server.running_node(folder, admin_port, properties, server.new_cluster_id()) as broker:
        server.wait_until_ready(broker)
        yield broker.bootstrap, f"{HOST}:{port}", folder / "certificate.pem"


@pytest.fixture
def managed(cluster, snapshot, tmp_path):
    administrator, secure, _ = cluster
    with ExitStack() as cleanup:
        deployment = Deployment(administrator, tmp_path, cleanup)
        deployment.options += ["--bootstrap", secure]
        deployment.store.promote(snapshot, None, 4, None)
        yield deployment


def log_in(deployment, cluster, *lines):
    tls = 'kafka.security.protocol = "SASL_SSL"', f'kafka.ssl.ca.location = "{cluster[2]}"'
    deployment.configure("\n".join([*tls, *lines]))


def provide(deployment, unless=lambda acl: False):
    """Do as `foldin topics` says."""
    needs = json.loads(deployment.run("topics", "--json", "--replicas", 1))
    for topic in needs["topics"][1:]:
        name = topic["name"].removeprefix(deployment.prefix)
        deployment.create_topic(name, topic["partitions"], config=topic["config"])
    bindings = [
        AclBinding(
            ResourceType[acl["resource"].upper().replace("-", "_")],
            acl["name"],
            ResourcePatternType[acl["pattern"].upper()],
            acl["principal"],
            "*",
            AclOperation[OPERATIONS.get(operation, operation.upper())],
            AclPermissionType.ALLOW,
        )
        for acl in needs["acls"]
        for operation in acl["operations"]
        if not unless(acl)
    ]
    for created in deployment.admin.create_acls(bindings).values():
        created.result()


PLAIN = 'kafka.sasl.mechanism = "PLAIN"', 'kafka.sasl.username = "foldin"'


def test_every_command_works_with_only_the_printed_grants(managed, cluster, snapshot, monkeypatch):
    log_in(managed, cluster, *PLAIN, 'kafka.debug = "security,conf"')
    monkeypatch.setenv("FOLDIN_LIBRDKAFKA_SASL_PASSWORD", PASSWORD)
    managed.start().stops_saying("authorization failed", "foldin topics prints")
    provide(managed)
    worker = managed.start()
    managed.send(events := [("a", "i1", 5, LATER), ("b", "i1", 9, LATER)])
    managed.wait_for_table(expected_table(snapshot, events[:1]), model=1)

    monkeypatch.delenv("FOLDIN_LIBRDKAFKA_SASL_PASSWORD")
    log_in(managed, cluster, *PLAIN, f'kafka.sasl.password = "{PASSWORD}"', "model.scale = [0, 10]")
    assert "Replayed 1 " in managed.run("dlq", "--replay")
    managed.run("retrain", "--engine", "spark")
    managed.wait_for_table(expected_table(managed.store.open(), events), model=2)
    assert "published on 4 of 4 shards" in managed.run("status")
    assert "model" in managed.run("tail", "--from-start", "--limit", 1)
    worker.stop()
    assert {line["level"] for line in worker.lines()} <= {"debug", "info", "warning"}
    assert "librdkafka" in {line["logger"] for line in worker.lines()}
    assert PASSWORD not in worker.log.read_text()

    monkeypatch.setenv("FOLDIN_LIBRDKAFKA_SASL_PASSWORD", "a wrong one")
    managed.start().stops_saying("cannot reach Kafka", "Authentication failed")


@pytest.mark.parametrize("missing", ["foldin.intake", "foldin.fold."])
def test_a_missing_grant_stops_the_worker(managed, cluster, missing):
    log_in(managed, cluster, *PLAIN, f'kafka.sasl.password = "{PASSWORD}"')
    provide(managed, unless=lambda acl: acl["name"] == managed.prefix + missing)
    managed.start().stops_saying("uthorization failed", "foldin topics prints")


def test_an_oauth_callback_outlasts_its_tokens(managed, cluster, snapshot):
    callback = f'oauth_callback = "{__name__}:token"'
    log_in(managed, cluster, callback, 'kafka.sasl.mechanism = "OAUTHBEARER"')
    provide(managed)
    worker = managed.start(env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)})
    eventually(lambda: worker.has_logged("fully published"))
    time.sleep(2 * TOKEN_SECONDS)
    managed.send(events := [("a", "i1", 5, LATER)])
    managed.wait_for_table(expected_table(snapshot, events), model=1)
    worker.answers("/readyz", 200)
    assert "eyJ" not in worker.log.read_text()  # how every token begins
