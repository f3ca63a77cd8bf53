"""Asking Kafka again while it elects leaders, loads groups or restarts."""

import time
from collections.abc import Callable
from typing import TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

Answer = TypeVar("Answer")
TIMEOUT = 10.0  # of one request
_PATIENCE = 120.0
_PASSING = {
    KafkaError._TIMED_OUT,
    KafkaError._TRANSPORT,
    KafkaError._WAIT_COORD,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.UNSTABLE_OFFSET_COMMIT,
}


def patiently(ask: Callable[[], Answer]) -> Answer:
    deadline = time.monotonic() + _PATIENCE
    while True:
        try:
            return ask()
        except KafkaException as failure:
            error = failure.args[0]
            passing = error.retriable() or error.code() in _PASSING
            if error.txn_requires_abort() or not passing or time.monotonic() > deadline:
                raise
        time.sleep(0.05)


def committed(consumer: Consumer, partitions: list[TopicPartition]) -> list[TopicPartition]:
    """A partition whose answer is an error must not pass for one with no offset."""

    def ask() -> list[TopicPartition]:
        found = consumer.committed(partitions, TIMEOUT)
        for partition in found:
            if partition.error:
                raise KafkaException(partition.error)
        return found

    return patiently(ask) if partitions else []
