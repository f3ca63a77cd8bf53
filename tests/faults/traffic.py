"""Seeded events at a steady rate, and the record of what Kafka acknowledged."""

import json
import time
from threading import Event, Lock, Thread

import numpy as np
from confluent_kafka import Producer

from tests.helpers import LATER

STEADY_USERS = 16
BAD = b"{", b"", b'{"user": "u1", "item": "i1", "rating": 99}', b'{"item": "i1", "rating": 3}'
_TICK = 0.1


class Traffic:
    def __init__(self, deployment, seed, rate, users, items):
        self.sent = {}  # by (partition, offset): an event, or the bytes of a bad one
        self.events, self.made, self.failures = [], 0, []
        self._topic, self._random = f"{deployment.prefix}ratings", np.random.default_rng(seed)
        self._rate, self._users, self._items = rate, users, items
        self._producer = Producer(
            {
                "bootstrap.servers": deployment.bootstrap,
                "enable.idempotence": True,
                "message.timeout.ms": 0,
                "queue.buffering.max.messages": 0,
                "sticky.partitioning.linger.ms": 0,
                "log_level": 0,
            }
        )
        self._lock, self._flowing, self._ended = Lock(), Event(), Event()
        self._thread = Thread(target=self._flow)
        self._thread.start()

    def resume(self):
        self._flowing.set()

    def pause(self):
        """Return once Kafka has acknowledged everything."""
        self._flowing.clear()
        with self._lock:
            assert self._producer.flush(120) == 0
        assert not self.failures

    def close(self):
        self._ended.set()
        self._thread.join()

    def send_new(self, count, late=False):
        with self._lock:
            self._send(self._new_events(count, late))

    def send_again(self, count):
        with self._lock:
            self._send(
                [self.events[at] for at in self._random.integers(0, len(self.events), count)]
            )

    def _flow(self):
        while not self._ended.is_set():
            with self._lock:
                if self._flowing.is_set():
                    bad = BAD[self._random.integers(len(BAD))]
                    self._send([*self._new_events(int(self._rate * _TICK)), bad])
            time.sleep(_TICK)

    def _new_events(self, count, late=False):
        """Skewed ids, some unknown to the snapshot; one delete in eleven; times all different.

        A steady user's count can only rise, and the item that they rate never comes again, so no
        later event can hide a lost or stale update.
        """
        random, first = self._random, self.made
        self.made += count
        users = (self._users * 1.2 * random.random(count) ** 2).astype(int).tolist()
        items = (self._items * 1.5 * random.random(count) ** 3).astype(int).tolist()
        values = [n / 2 or None for n in random.integers(0, 11, count).tolist()]
        numbers = (first + random.permutation(count)).tolist()
        events = [
            (f"u{user}", f"i{item}", value, LATER - number - 1 if late else LATER + number)
            for user, item, value, number in zip(users, items, values, numbers, strict=True)
        ]
        for at in range(min(4, count)):
            user = f"steady-{random.integers(STEADY_USERS)}"
            events[at] = user, f"once-{numbers[at]}", 4, events[at][3]
        self.events += events
        return events

    def _send(self, events):
        for event in events:

            def note(error, message, event=event):
                if error:
                    self.failures.append(error)
                self.sent[message.partition(), message.offset()] = event

            self._producer.produce(self._topic, _encoded(event), on_delivery=note)
        self._producer.poll(0)


def _encoded(event):
    if isinstance(event, bytes):
        return event
    user, item, rating, seconds = event
    change = {"op": "delete"} if rating is None else {"rating": rating}
    return json.dumps({"user": user, "item": item, "timestamp": seconds} | change)
