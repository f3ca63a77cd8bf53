"""What an administrator must create, as Kafka's own commands or as JSON."""

import json
import shlex

from foldin.kafka.needs import Grant, TopicSpec, grants, topic_specs
from foldin.settings import Settings
from foldin.store import Store


def print_needs(settings: Settings, replicas: int, principal: str, as_json: bool) -> None:
    names, manifest = settings.names, Store(settings.store).newest_readable()
    specs = topic_specs(names, manifest.shards if manifest else settings.shards, replicas)
    if as_json:
        topics = [
            {"name": name, "partitions": spec.partitions, "replicas": replicas}
            | {"config": spec.config}
            for name, spec in specs.items()
        ]
        acls = [grant._asdict() | {"principal": principal} for grant in grants(names)]
        print(json.dumps({"topics": topics, "acls": acls}, indent=2))
        return
    print(f"KAFKA={shlex.quote(f'--bootstrap-server {settings.bootstrap}')}", end="")
    print("  # add --command-config FILE to log in")
    print(f"\n# Topics. If {names.ratings} exists, foldin takes it as it is.")
    for name, spec in specs.items():
        print(_creation(name, spec))
    print(f"\n# ACLs. Producers, foldin produce and serve too, need Write on {names.ratings}.")
    for grant in grants(names):
        print(_permission(grant, principal))


def _creation(name: str, spec: TopicSpec) -> str:
    size = f"--partitions {spec.partitions} --replication-factor {spec.replicas}"
    lines = [f"kafka-topics.sh $KAFKA --create --if-not-exists --topic {name} {size}"]
    lines += (f"--config {setting}={value}" for setting, value in spec.config.items())
    return " \\\n  ".join(lines)


def _permission(grant: Grant, principal: str) -> str:
    operations = " ".join(f"--operation {operation}" for operation in grant.operations)
    pattern = " --resource-pattern-type prefixed" if grant.pattern == "prefixed" else ""
    return (
        f"kafka-acls.sh $KAFKA --add --allow-principal {shlex.quote(principal)} "
        f"--{grant.resource} {grant.name}{pattern} \\\n  {operations}"
    )
