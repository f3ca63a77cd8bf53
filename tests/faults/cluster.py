"""Three Kafka nodes that can be killed and started again."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from foldin_cli.broker import server
from foldin_cli.broker.server import HOST, free_port
from tests.integration.deployment import eventually

NODES = 1, 2, 3
# Short timeouts, so that a fault takes seconds.
QUICK = {
    "group.min.session.timeout.ms": 1000,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
    "broker.heartbeat.interval.ms": 500,
    "controlled.shutdown.enable": "false",
}
REPLICATED = {
    "default.replication.factor": 3,
    "min.insync.replicas": 2,
    "offsets.topic.replication.factor": 3,
    "transaction.state.log.replication.factor": 3,
    "transaction.state.log.min.isr": 2,
}


class Cluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.id, self.running = folder, server.new_cluster_id(), {}
        self.wedged = 0
        self.ports = {node: (free_port(), free_port()) for node in NODES}
        self.bootstrap = ",".join(f"{HOST}:{port}" for port, _ in self.ports.values())

    def start_missing(self):
        """Return once every replica is in sync."""
        with ThreadPoolExecutor() as pool:
            list(pool.map(self._start, set(NODES) - set(self.running)))
        admin = AdminClient({"bootstrap.servers": self.bootstrap, "log_level": 0})

        def whole():
            try:
                found = admin.list_topics(timeout=1)
            except KafkaException as error:
                raise AssertionError(error) from None
            assert len(found.brokers) == len(NODES)
            for topic in found.topics.values():
                assert all(len(at.isrs) == len(NODES) for at in topic.partitions.values())

        for _ in range(3):  # a broker that has just started may answer from before its death
            time.sleep(0.7)
            eventually(whole, 180)

    def restart_coordinator(self, group):
        """After the whole cluster was killed, it at times lets no new consumer join."""
        admin = AdminClient({"bootstrap.servers": self.bootstrap, "log_level": 0})
        found = admin.describe_consumer_groups([group])[group].result()
        self.wedged += 1
        shutil.copy(self.running[found.coordinator.id].log, self.folder / f"hung-{self.wedged}.txt")
        self.kill(found.coordinator.id)
        self.start_missing()

    def kill(self, *nodes):
        for process in [self.running.pop(node).process for node in nodes]:
            process.kill()
            process.wait()

    def __exit__(self, *failure):
        self.kill(*self.running)
        return super().__exit__(*failure)

    def _start(self, node):
        port, controller = self.ports[node]
        voters = (f"{other}@{HOST}:{ports[1]}" for other, ports in self.ports.items())
        own = {
            "node.id": node,
            "listeners": f"PLAINTEXT://{HOST}:{port},CONTROLLER://{HOST}:{controller}",
            "controller.quorum.voters": ",".join(voters),
        }
        properties = server.lone_properties(port) | own | REPLICATED | QUICK
        running = server.running_node(self.folder / f"node-{node}", port, properties, self.id)
        self.running[node] = self.enter_context(running)
