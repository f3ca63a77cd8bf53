"""The containers of deploy/ as local processes, with only addresses, ports and paths replaced."""

import os
import re
import sys
from pathlib import Path

import yaml

from foldin_cli.broker.server import free_port, new_cluster_id, running_node, wait_until_ready
from foldin_cli.processes import child_process
from tests.deploy_files import TOKEN, compose_services, container_of, of_kind, pods
from tests.helpers import program
from tests.integration.deployment import Worker

_PORT = re.compile(r"\b(19092|909[023]|9400|8080)\b")
_HOST = re.compile(r"0\.0\.0\.0|\bkafka(?=:\d)")
_PATH = re.compile(r"(?<![^\s\"=])/(?=(etc|var|run|prometheus)\b)")
_OUTSIDE = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"} | {
    name: os.environ[name] for name in ["JAVA_HOME"] if name in os.environ
}


class Container(Worker):
    def __init__(self, stack, command, variables, port=None):
        """`port` is the one that it listens on in a container."""
        self.port, self.log = free_port(), stack.folder / f"{len(stack.started)}.log"
        self.url, self._stack, self._own = f"http://127.0.0.1:{self.port}", stack, {port: self.port}
        env = _OUTSIDE | {name: stack.local(value) for name, value in variables.items()}
        process = child_process(self.local(command), self.log, stack.folder, env)
        self.process = stack.cleanup.enter_context(process)
        stack.started.append(self)

    def local(self, command):
        name, *arguments = command
        return [program(name), *(self._stack.local(word, self._own) for word in arguments)]


class Stack:
    def __init__(self, folder, cleanup):
        self.folder, self.cleanup, self.started = folder, cleanup, []
        self._ports = {port: free_port() for port in (19092, 9092, 9093)}

    def local(self, text, own_ports=None):
        ports = self._ports | (own_ports or {})
        text = _PORT.sub(lambda port: str(ports[int(port[0])]), _HOST.sub("127.0.0.1", text))
        text = text.replace("s3://BUCKET/foldin", "/var/lib/foldin/store")
        return _PATH.sub(f"{self.folder}/", text)

    def start_kafka(self):
        """The image turns its variables into properties in this way. Gives the host's address."""
        service = compose_services()["kafka"]
        properties = {
            name.removeprefix("KAFKA_").lower().replace("_", "."): self.local(value)
            for name, value in service["environment"].items()
        }
        (data,), (published,) = service["volumes"], service["ports"]
        assert properties["log.dirs"] == self.local(data["target"])
        home, port = Path(properties["log.dirs"]).parent, self._ports[published["target"]]
        broker = self.cleanup.enter_context(running_node(home, port, properties, new_cluster_id()))
        wait_until_ready(broker)
        return broker.bootstrap

    def start_service(self, name):
        service = compose_services()[name]
        for target, text in _files_of(service).items():
            self._write(target, self.local(text))
        port = next((int(word) for word in service["command"] if word.isdecimal()), None)
        return Container(self, ["foldin", *service["command"]], service["environment"], port)

    def start_prometheus(self, addresses):
        """`addresses` stand in for Docker's DNS: containers, by service and port."""
        service = compose_services()["prometheus"]
        files = {target: yaml.safe_load(text) for target, text in _files_of(service).items()}
        config = files["/etc/prometheus/prometheus.yml"]
        config["global"] = dict.fromkeys(config["global"], "1s")
        for job in config["scrape_configs"]:
            (lookup,) = job.pop("dns_sd_configs")
            found = addresses[*lookup["names"], lookup["port"]]
            job["static_configs"] = [{"targets": [f"127.0.0.1:{each.port}" for each in found]}]
        for target, content in files.items():
            self._write(target, self.local(yaml.dump(content)))
        for secret in service["secrets"]:
            self._write(secret["target"], TOKEN)
        (published,) = service["ports"]
        return Container(self, ["prometheus", *service["command"]], {}, published["target"])

    def start_pod(self, name):
        container = container_of(pod := pods()[name])
        maps = {each["metadata"]["name"]: each["data"] for each in of_kind("ConfigMap")}
        mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
        for volume in filter(lambda volume: "configMap" in volume, pod["spec"]["volumes"]):
            for file, text in maps[volume["configMap"]["name"]].items():
                self._write(f"{mounts[volume['name']]}/{file}", self.local(text))
        variables = {each["name"]: _value_of(each, container) for each in container["env"]}
        port = next((port["containerPort"] for port in container.get("ports", [])), None)
        return Container(self, ["foldin", *container["args"]], variables, port)

    def _write(self, target, text):
        file = self.folder / target.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


def _files_of(service):
    mounts = (mount for mount in service["volumes"] if mount["type"] == "bind")
    return {mount["target"]: Path(mount["source"]).read_text() for mount in mounts}


def _value_of(variable, container):
    match variable:
        case {"valueFrom": {"secretKeyRef": _}}:
            return TOKEN
        case {"valueFrom": {"resourceFieldRef": {"resource": "requests.cpu"}}}:
            return container["resources"]["requests"]["cpu"]
    return variable["value"]
