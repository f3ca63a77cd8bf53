"""Events a second, topic to topic at rank 32: foldin stream beside a plain consumer, in turns."""

import argparse
import statistics
import sys
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, KafkaError, TopicPartition

import foldin
from benchmarks.common import spread, trained_and_later
from foldin.kafka.clients import new_admin, new_consumer, new_producer
from foldin.kafka.progress import Progress
from foldin.kafka.provision import ensure_topics
from foldin.kafka.sending import send
from foldin.ratings import Ratings
from foldin.settings import Settings
from foldin.wire.factors import decode_update
from foldin.wire.ratings import encode_events
from foldin_batch import jobs
from foldin_cli.broker.server import running_broker
from foldin_cli.processes import child_process, last_error

WARM_UP = 20_000
PEER_BATCHES = 20_000, 200_000
UNSCORED = """
from foldin.drift.scoring import Scorer
from foldin_cli.main import main
Scorer.scored = lambda *_: None
main()"""


def events_a_second(
    settings: Settings, events: Ratings, peer_batch: int | None, scoring: bool
) -> float:
    """Events wait in an open transaction, so that producing them is outside the time."""
    names, admin = settings.names, new_admin(settings)
    topics, progress = ensure_topics(admin, names, settings.shards), Progress(settings, admin)
    if peer_batch:
        command = ["-m", "benchmarks.plain_consumer", settings.bootstrap, settings.prefix]
        command += [settings.store, str(peer_batch)]
    else:
        command = ["-m", "foldin_cli"] if scoring else ["-c", UNSCORED]
        command += ["stream", "--bootstrap", settings.bootstrap]
        command += ["--prefix", settings.prefix, "--store", settings.store]

    def done() -> bool:
        if peer_batch:  # which may not commit past a partition's last transaction marker
            ratings = topics[names.ratings]
            return progress.lag(f"{settings.prefix}plain", ratings) <= ratings.partitions
        return progress.caught_up(model=1)

    producer = new_producer(
        settings, transactional_id=settings.prefix, transaction_timeout_ms=600_000
    )
    producer.init_transactions()
    log = Path(settings.store).with_name("worker.log")
    with child_process([sys.executable, *command], log) as worker:
        for part in events[:WARM_UP], events[WARM_UP:]:
            producer.begin_transaction()
            send(producer, names.ratings, encode_events(part))
            producer.flush()
            started = time.perf_counter()
            producer.commit_transaction()
            while not done():
                if worker.poll() is not None:
                    raise RuntimeError(last_error(log))
                time.sleep(0.05)
        return len(part) / (time.perf_counter() - started)


def largest_difference(
    settings: Settings, events: Ratings, expected: Callable[..., np.ndarray]
) -> float:
    """Between predictions from the published vectors and from `fold_in`, on the streamed pairs."""
    with closing(new_consumer(settings, "reader", enable_partition_eof=True)) as consumer:
        unread, latest = set(range(settings.shards)), {}
        consumer.assign(
            [TopicPartition(settings.names.factors, n, OFFSET_BEGINNING) for n in unread]
        )
        while unread:
            for message in consumer.consume(10_000, 0.1):
                if message.error() and message.error().code() == KafkaError._PARTITION_EOF:
                    unread.discard(message.partition())
                else:
                    latest[message.key().decode()] = message.value()
    # The peer publishes only what it touches, which leaves out settled items.
    pairs = [
        (u, i) for u, i in zip(events.users, events.items, strict=True) if f"item:{i}" in latest
    ]
    users, items = zip(*pairs[:20_000], strict=True)
    left = np.array([decode_update(latest[f"user:{user}"]).vector for user in users])
    right = np.array([decode_update(latest[f"item:{item}"]).vector for item in items])
    return float(np.abs((left * right).sum(axis=1).clip(0.5, 5) - expected(users, items)).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="share of 10M snapshot ratings")
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    known, events = trained_and_later(WARM_UP + arguments.events, arguments.scale)
    contenders = {"foldin": None, "foldin, unscored": None} | {
        f"plain, batches of {n:,}": n for n in PEER_BATCHES
    }

    rates, differences = defaultdict(list), defaultdict(float)
    with TemporaryDirectory() as folder, running_broker(Path(folder, "kafka")) as broker:
        store = str(Path(folder, "store"))
        jobs.train(Settings(store, model={"sweeps": 3}), [known], lambda _: None)
        expected = foldin.load(store).fold_in(events).predict
        for _ in range(arguments.rounds):
            for name, batch in contenders.items():
                settings = Settings(store, broker.bootstrap, f"{uuid.uuid4().hex[:8]}.")
                rates[name].append(events_a_second(settings, events, batch, name == "foldin"))
                difference = largest_difference(settings, events, expected)
                differences[name] = max(differences[name], difference)
                print(f"{name}: {rates[name][-1]:,.0f}", file=sys.stderr)

    print(f"{arguments.events:,} events on a snapshot of {len(known):,} synthetic ratings")
    for name in contenders:
        off = f"at most {differences[name]:.0e} from fold_in"
        print(f"{name:26} {spread(rates[name], ',.0f')} events a second, {off}")
    own, _, *peers = map(statistics.median, rates.values())
    print(f"foldin is {own / max(peers):.2f} times as fast as the faster plain consumer")


if __name__ == "__main__":
    main()
