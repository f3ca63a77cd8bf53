"""Asking Kafka again while it elects leaders, loads groups or restarts."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from threading import Event
from typing import TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

Answer = TypeVar("Answer")
TIMEOUT = 10.0  # of one request
_PATIENCE = 120.0
wait_until_set = ContextVar[Event | None]("wait_until_set", default=None)
_PASSING = {
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError._DESTROY_BROKER,
    KafkaError._TIMED_OUT,
    KafkaError._TIMED_OUT_QUEUE,
    KafkaError._TRANSPORT,
    KafkaError._WAIT_COORD,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.OFFSET_NOT_AVAILABLE,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.UNSTABLE_OFFSET_COMMIT,
}
_DENIED = {
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
}


def is_passing(error: KafkaError) -> bool:
    may_pass = error.retriable() or error.code() in _PASSING
    return may_pass and not (error.txn_requires_abort() or error.fatal())


def is_denial(error: KafkaError) -> bool:
    return error.code() in _DENIED


def explained(error: KafkaError) -> str:
    hint = "; foldin topics prints the topics and ACLs that are needed" if is_denial(error) else ""
    return f"{error.str().rstrip('.')}{hint}"


def has_waited_enough(since: float) -> bool:
    """A command waits for two minutes. A worker's thread waits until it is told to give up."""
    give_up = wait_until_set.get()
    return give_up.is_set() if give_up else time.monotonic() - since > _PATIENCE


def retried(
    ask: Callable[[], Answer], may_pass: Callable[[Exception], bool], pause: float
) -> Answer:
    started = time.monotonic()
    while True:
        try:
            return ask()
        except Exception as failure:
            if not may_pass(failure) or has_waited_enough(started):
                raise
        time.sleep(pause)


def patiently(ask: Callable[[], Answer]) -> Answer:
    def may_pass(failure: Exception) -> bool:
        return isinstance(failure, KafkaException) and is_passing(failure.args[0])

    return retried(ask, may_pass, pause=0.05)


def committed(consumer: Consumer, partitions: list[TopicPartition]) -> list[TopicPartition]:
    """A partition whose answer is an error must not pass for one with no offset."""

    def ask() -> list[TopicPartition]:
        found = consumer.committed(partitions, TIMEOUT)
        for partition in found:
            if partition.error:
                raise KafkaException(partition.error)
        return found

    return patiently(ask) if partitions else []
