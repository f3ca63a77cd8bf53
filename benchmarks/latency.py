"""From produce to a committed update at 1,000 events a second, beside a forwarding consumer."""

import sys
import time
from contextlib import closing
from functools import partial

import numpy as np
from confluent_kafka import OFFSET_END, TopicPartition

from benchmarks.common import in_turns, splits
from benchmarks.contenders import broker_and_store, running
from benchmarks.results import Lead, publish
from foldin.kafka.clients import new_consumer, new_producer
from foldin.kafka.reading import receive
from foldin.ratings import Ratings
from foldin.settings import Settings
from foldin.wire.ratings import encode_events
from foldin_cli.produce import RatingsProducer

RATE, SECONDS, WARM_UP_SECONDS, WITHIN = 1000, 12, 4, 3


def milliseconds(name: str, settings: Settings, events: Ratings) -> np.ndarray:
    """p50 and p99. An event counts only if its user has no other on the way."""
    with running(name, settings) as contender:
        settings, names = contender.settings, contender.settings.names
        RatingsProducer(settings).send(events[-100:])
        contender.wait_until_done()
        producer, reader = new_producer(settings, linger_ms=0), new_consumer(settings, "reader")
        reader.assign([TopicPartition(names.factors, at, OFFSET_END) for at in range(16)])
        records = list(encode_events(events[: RATE * (SECONDS + WARM_UP_SECONDS)]))
        waiting, latest, waits, sent = {}, {}, [], 0
        with closing(reader):
            reader.poll(1)
            started = time.perf_counter()
            while sent < len(records) or waiting:
                now = time.perf_counter() - started
                while sent < min(len(records), now * RATE):
                    user, value = records[sent]
                    if sent > RATE * WARM_UP_SECONDS and now > latest.get(user, 0) + 1:
                        waiting[f"user:{user}".encode()] = now
                    producer.produce(names.ratings, value, user)
                    latest[user], sent = now, sent + 1
                for record in receive(reader, 1000, 0.001):
                    if since := waiting.pop(record.key(), None):
                        waits.append(time.perf_counter() - started - since)
                if now > SECONDS + WARM_UP_SECONDS + 10:
                    raise RuntimeError(f"{name} has left {len(waiting)} events unanswered")
    print(name, found := 1000 * np.quantile(waits, [0.5, 0.99]), file=sys.stderr)
    return found


def main() -> None:
    rows, leads = [], []
    for name, known, events in splits(100_000, ("10M", "real")):
        with broker_and_store(known) as settings:
            both = "foldin", "forwarding"
            milliseconds("foldin", settings, events)  # warms the broker up
            runs = in_turns({who: partial(milliseconds, who, settings, events) for who in both})
        medians = (np.median(found, axis=0) for found in runs.values())
        for measure, ours, theirs in zip(("p50", "p99"), *medians, strict=True):
            leads.append(Lead(f"latency, {name}: {measure}", theirs / ours, 1 / WITHIN))
            rows.append(
                [f"{name}: {measure}", f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.1f}"]
            )
    header = ["Milliseconds", "foldin", "Forwarding", f"Ratio (goal: at most {WITHIN})"]
    publish("latency", header, rows, leads)


if __name__ == "__main__":
    main()
