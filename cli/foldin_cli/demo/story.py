"""What the demo shows, in order."""

import os
import socket
import time
import uuid
from collections import Counter
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import foldin
from foldin.arrays import Floats
from foldin.errors import InputError
from foldin.ratings import Ratings
from foldin.settings import Settings
from foldin.store import Store
from foldin.synthetic import synthetic_ratings
from foldin.times import NO_TIME
from foldin_batch import jobs
from foldin_cli.broker.server import HOST, free_port, running_broker
from foldin_cli.demo.drifting import Traffic, keep_going, show_drift
from foldin_cli.demo.system import System
from foldin_cli.terminal import counted, printable, sweeping, working
from foldin_serve.titles import read_titles

_FEWEST_RATINGS = 100
_ROUNDS = 200
_LONE_EVENTS = 50


def run_demo(ratings: Ratings | None, settings: Settings, once: bool) -> None:
    if settings.items:
        read_titles(settings.items)  # fails early
    if ratings is None:
        ratings = _synthetic_with_newcomers()
        print("No file was given, so the ratings are synthetic (seed 0).")
    older, scored, burst = _split_by_time(ratings)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="foldin-demo-")))
        with working("Starting Apache Kafka"):
            broker = stack.enter_context(running_broker(folder / "kafka"))
        print(f"1. Kafka is running at {broker.bootstrap}.")
        # Nothing that is set for a real deployment applies here, nor in the child processes.
        for name in [name for name in os.environ if name.startswith("FOLDIN_")]:
            del os.environ[name]
        chosen: dict[str, Any] = {"engine": settings.engine, "items": settings.items}
        settings = Settings(str(folder / "store"), broker.bootstrap, **chosen)

        with sweeping(f"Training on the {settings.engine} engine") as on_sweep:
            facts = jobs.train(settings, [older], on_sweep).facts
        print(f"2. Trained model 1 on the oldest {facts.ratings:,} ratings.")

        with working("Starting foldin stream"):
            system, port = System(settings, folder, stack), free_port()
            system.start(
                "serve",
                "--port",
                str(port),
                *(["--items", settings.items] if settings.items else []),
            )
            system.wait_until(lambda: _listens(port))
        print(f"3. The stream has published its {len(system.replica):,} vectors.")
        print(f"   Watch the dashboard at {(address := f'http://{HOST}:{port}/')}", flush=True)

        live = _score_then_send(system, scored)
        frozen = foldin.load(settings.store).predict(scored.users, scored.items)
        print(f"4. Streamed {len(scored):,} ratings, predicting each before sending it.")
        rate = _send_at_once(system, burst)
        print(f"5. Streamed the last {len(burst):,} at once.")

        print("6. A new user arrives. Their recommendations, with the predicted rating of each:")
        _show_new_user(system, older, facts.rating_range)
        latencies = _time_lone_events(system, older)

        show_drift(system, traffic := Traffic(system, settings, older), Store(settings.store))

        print(f"\n  Events a second  {rate:,.0f}, producing included")
        usual, worst = np.median(latencies), max(latencies)
        print(f"  Latency          median {usual:.0f} ms, worst {worst:.0f} ms")
        print(f"  RMSE, frozen     {_rmse(frozen, scored):.4f}")
        print(f"  RMSE, live       {_rmse(live, scored):.4f}")
        if not once:
            print(f"\nThe dashboard stays at {address} until Ctrl-C.", flush=True)
            with suppress(KeyboardInterrupt):
                keep_going(traffic)


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return not probe.connect_ex((HOST, port))


def _synthetic_with_newcomers() -> Ratings:
    """Each user rates during a stretch of their own, so that new ones keep arriving."""
    ratings = synthetic_ratings(users=4000, items=2000, count=400_000)
    random = np.random.default_rng(0)
    joined = random.integers(0, 30_000_000, len(ratings.users.names))[ratings.users.codes]
    times = 1_600_000_000 + joined + random.integers(0, 3_000_000, len(ratings))
    return Ratings(ratings.users, ratings.items, ratings.values, times)


def _split_by_time(ratings: Ratings) -> tuple[Ratings, Ratings, Ratings]:
    if len(ratings) < _FEWEST_RATINGS:
        raise InputError(f"the demo needs at least {_FEWEST_RATINGS} ratings, not {len(ratings)}")
    if (ratings.times == NO_TIME).all():
        print("The ratings have no times, so their order in the file stands in.")
    order = np.argsort(ratings.times, kind="stable")
    older, scored, burst = np.split(order, [len(order) * 80 // 100, len(order) * 85 // 100])
    return ratings[older], ratings[scored], ratings[burst]


def _score_then_send(system: System, ratings: Ratings) -> Floats:
    """Predictions from the published vectors alone."""
    rounds = np.array_split(np.arange(len(ratings)), min(_ROUNDS, len(ratings)))
    predictions = []
    for rows in counted(rounds, len(rounds), "Streaming"):
        batch = ratings[rows]
        predictions.append(system.replica.predict(batch.users, batch.items))
        system.producer.send(batch)
        system.catch_up()
    return np.concatenate(predictions)


def _send_at_once(system: System, ratings: Ratings) -> float:
    with working("Streaming at full speed"):
        started = time.perf_counter()
        system.producer.send(ratings)
        system.wait_for_worker()
        rate = len(ratings) / (time.perf_counter() - started)
        system.catch_up()
    return rate


def _show_new_user(system: System, older: Ratings, rating_range: tuple[float, float]) -> None:
    user, rated = f"new-{uuid.uuid4().hex[:8]}", list[str]()

    def show(when: str) -> None:
        items = [item for item, _ in system.replica.recommend(user, 5, exclude=rated)]
        predicted = system.replica.predict([user] * len(items), items)
        listed = (f"{printable(item)} ({p:.1f})" for item, p in zip(items, predicted, strict=True))
        print(f"   {when:25} top 5: {', '.join(listed)}")

    show("Before any rating")
    # Among the best-known items, love and hate the two ends of the strongest difference in taste.
    popular = [item for item, _ in Counter(older.items).most_common(200)]
    known = [update for item in popular if (update := system.replica.get("item", item))]
    tastes = np.array([update.vector[:-2] for update in known])
    direction = np.linalg.svd(tastes - tastes.mean(axis=0), full_matrices=False)[2][0]
    ordered = [known[at].id for at in np.argsort(tastes @ direction)]
    for items, value in ((ordered[-3:], rating_range[1]), (ordered[:3], rating_range[0])):
        rated += items
        system.producer.send(Ratings([user] * len(items), items, [value] * len(items)))
        system.catch_up()
        show(f"After rating {len(items)} items {value:g}")


def _time_lone_events(system: System, older: Ratings) -> list[float]:
    """Milliseconds from producing a new user's rating to reading their committed vector."""
    latencies = []
    for row in counted(range(_LONE_EVENTS), _LONE_EVENTS, "Timing lone events"):
        user, like = f"new-{uuid.uuid4().hex[:8]}", older[row : row + 1]
        started = time.perf_counter()
        system.producer.send(Ratings([user], like.items, like.values))
        system.wait_until(partial(system.replica.get, "user", user), every=0.001)
        latencies.append(1000 * (time.perf_counter() - started))
    return latencies


def _rmse(predicted: Floats, actual: Ratings) -> float:
    return float(np.sqrt(np.mean((predicted - actual.values) ** 2)))
