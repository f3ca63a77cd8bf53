"""The stream's job as one would write it with confluent-kafka and NumPy alone.

It starts from the same snapshot, keeps the last word on each pair, solves every touched user and
unsettled item once a batch, and publishes the same JSON in transactions.
It takes the order of arrival as the order of time, which holds in the benchmark.
Arguments: bootstrap, prefix, store, batch size.
"""

import gc
import sys

import numpy as np
import orjson
from confluent_kafka import Consumer, Producer
from threadpoolctl import threadpool_limits

from foldin.ids import OTHER, Kind
from foldin.snapshot import Snapshot
from foldin.store import Store

LATEST = 32
WEIGHTS = 0.95 ** np.arange(LATEST, dtype=np.float32)[::-1]


class PlainSide:
    def __init__(self, snapshot: Snapshot, kind: Kind) -> None:
        own, other = snapshot.sides[kind], snapshot.sides[OTHER[kind]]
        self.kind, self.own, self.other, self.units = kind, own, other, snapshot.facts.units
        self.rows = other.factors.means.copy()
        self.rows[:, -1] = 1
        self.biases = other.factors.means[:, -1].copy()
        self.variances = other.factors.variances.copy()
        self.variances[:, -1] = 0
        precision = snapshot.facts.noise * np.linalg.inv(own.factors.prior.covariance)
        self.precision = precision.astype(np.float32)
        self.pull = (precision @ own.factors.prior.mean).astype(np.float32)
        self.settled = set()
        if kind == "item":
            limit = snapshot.facts.recipe.settled_after
            self.settled = {own.ids[row] for row in np.flatnonzero(own.counts >= limit)}

        self.other_rows = {name: row for row, name in enumerate(other.ids)}
        self.histories: dict[str, dict[int, float]] = {}
        self.times: dict[tuple[str, int], float] = {}
        history = own.history
        for owner, start, end in zip(
            history.owners, history.starts, history.starts[1:], strict=False
        ):
            oldest_first = start + np.argsort(history.times[start:end])
            pairs = history.others[oldest_first].tolist(), history.values[oldest_first].tolist()
            self.histories[own.ids[owner]] = dict(zip(*pairs, strict=True))

    def apply(self, owner: str, other: str, value: float, time: float, touched: set[str]) -> None:
        if owner not in self.settled:
            row = self.other_rows.setdefault(other, len(self.other_rows))
            if time >= self.times.get((owner, row), 0):
                self.times[owner, row] = time
                history = self.histories.setdefault(owner, {})
                history.pop(row, None)
                history[row] = value
                touched.add(owner)

    def solve(self, owners: list[str]) -> np.ndarray:
        mean, deviation, _ = self.units
        size = len(self.pull)
        matrices = np.empty((len(owners), size, size), np.float32)
        sides, spreads = np.empty((2, len(owners), size), np.float32)
        latest = np.zeros((len(owners), LATEST, size + 1), np.float32)
        for at, owner in enumerate(owners):
            history = self.histories[owner]
            others = np.fromiter(history, np.intp, len(history))
            values = np.fromiter(history.values(), np.float32, len(history))
            rows = self.rows.take(others, axis=0, mode="clip")
            matrices[at] = rows.T @ rows
            targets = (values - mean) / deviation - self.biases.take(others, mode="clip")
            sides[at] = targets @ rows
            latest[at, -len(rows) :, :-1] = rows[-LATEST:]
            latest[at, -len(rows) :, -1] = targets[-LATEST:]
            spreads[at] = rows[:, -1] @ self.variances.take(others, axis=0, mode="clip")
        matrices += self.precision
        matrices[:, range(size), range(size)] += spreads
        solved = np.linalg.solve(matrices, (sides + self.pull)[..., None])[..., 0]
        if self.kind == "user":
            errors = latest[..., -1] - np.einsum("ijk,ik->ij", latest[..., :-1], solved)
            solved[:, -1] += errors @ WEIGHTS / (latest[..., -2] @ WEIGHTS + 10)
        factors, bias = solved[:, :-1] * deviation**0.5, solved[:, -1] * deviation
        ones = np.ones_like(bias)
        return np.column_stack(
            [factors, *((mean + bias, ones) if self.kind == "user" else (ones, bias))]
        )

    def publish(self, producer: Producer, topic: str, owners: list[str]) -> None:
        for owner, vector in zip(owners, self.solve(owners), strict=True):
            count = len(self.histories[owner])
            update = {
                "kind": self.kind,
                "id": owner,
                "model": 1,
                "vector": vector,
                "ratings": count,
            }
            value = orjson.dumps(update, option=orjson.OPT_SERIALIZE_NUMPY)
            producer.produce(topic, value, f"{self.kind}:{owner}")


def main(bootstrap: str, prefix: str, store: str, batch: str) -> None:
    threadpool_limits(1)
    snapshot = Store(store).open()
    users, items = PlainSide(snapshot, "user"), PlainSide(snapshot, "item")
    low, high = snapshot.facts.accepted_scale
    common = {"bootstrap.servers": bootstrap, "retry.backoff.ms": 5}
    reading = {"group.id": f"{prefix}peer", "enable.auto.commit": False}
    reading |= {"auto.offset.reset": "earliest", "queued.min.messages": max(100_000, int(batch))}
    consumer = Consumer(common | reading | {"fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 100})
    writing = {"linger.ms": 20, "queue.buffering.max.messages": 2 * int(batch)}
    producer = Producer(common | writing | {"transactional.id": f"{prefix}peer"})
    producer.init_transactions()
    consumer.subscribe([f"{prefix}ratings"])
    gc.disable()

    while True:
        if (first := consumer.poll(1)) is None:
            continue
        touched_users, touched_items = set(), set()
        for message in [first, *consumer.consume(int(batch) - 1, 0)]:
            event = orjson.loads(message.value())
            user, item, value = str(event["user"]), str(event["item"]), event["rating"]
            if low <= value <= high:
                users.apply(user, item, value, event["timestamp"], touched_users)
                items.apply(item, user, value, event["timestamp"], touched_items)
        producer.begin_transaction()
        users.publish(producer, f"{prefix}factors", list(touched_users))
        items.publish(producer, f"{prefix}factors", list(touched_items))
        positions = consumer.position(consumer.assignment())
        producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
        producer.commit_transaction()


if __name__ == "__main__":
    main(*sys.argv[1:])
