"""Mirror the factors into Redis, and predict from there. It uses nothing of foldin's.

    python mirror_to_redis.py KAFKA_HOST:PORT redis://HOST:PORT [PREFIX]

Each key, such as user:u1, holds float32s. A swap overwrites them one by one. That does little harm,
because a retrained model is rotated to match the one before, unless its rank changes.
"""

import json
import sys

import numpy as np
from confluent_kafka import Consumer
from redis import Redis


def predict(redis: Redis, user: str, item: str) -> float | None:
    vectors = redis.mget(f"user:{user}", f"item:{item}")
    if None in vectors:
        return None
    return float(np.dot(*(np.frombuffer(vector, "<f4") for vector in vectors)))


def mirror(bootstrap: str, redis: Redis, prefix: str = "") -> None:
    consumer = Consumer(
        {
            "bootstrap.servers": bootstrap,
            "group.id": f"{prefix}redis-mirror",
            "isolation.level": "read_committed",
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
        }
    )
    consumer.subscribe([f"{prefix}factors"])
    while True:
        records = [record for record in consumer.consume(1000, 0.1) if not record.error()]
        writes = redis.pipeline(transaction=False)
        for record in records:
            if record.value() is None:
                writes.delete(record.key())
            else:
                writes.set(
                    record.key(), np.array(json.loads(record.value())["vector"], "<f4").tobytes()
                )
        writes.execute()
        if records:
            consumer.commit(
                asynchronous=False
            )  # only now, so that a crash repeats and loses nothing


if __name__ == "__main__":
    mirror(sys.argv[1], Redis.from_url(sys.argv[2]), *sys.argv[3:])
