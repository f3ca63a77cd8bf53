"""The least that Kafka allows: for each event, a message of an update's size, in transactions.

Arguments: bootstrap, prefix, the size in bytes.
"""

import gc
import sys

from confluent_kafka import Consumer, Producer


def main(bootstrap: str, prefix: str, size: str) -> None:
    common = {"bootstrap.servers": bootstrap, "retry.backoff.ms": 5}
    reading = {"group.id": f"{prefix}peer", "enable.auto.commit": False}
    reading |= {"auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10}
    consumer = Consumer(common | reading | {"fetch.wait.max.ms": 100})
    producer = Producer(common | {"transactional.id": f"{prefix}peer", "linger.ms": 1})
    producer.init_transactions()
    consumer.subscribe([f"{prefix}ratings"])
    topic, value, produce = f"{prefix}factors", b" " * int(size), producer.produce
    gc.disable()
    while True:
        if (first := consumer.poll(1)) is None:
            continue
        messages = [first, *consumer.consume(50_000, 0)]
        producer.begin_transaction()
        for message in messages:
            produce(topic, value, b"user:" + message.key())
        positions = consumer.position(consumer.assignment())
        producer.send_offsets_to_transaction(positions, consumer.consumer_group_metadata())
        producer.commit_transaction()


if __name__ == "__main__":
    main(*sys.argv[1:])
