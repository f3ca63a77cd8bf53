"""Events a second, topic to topic at rank 32: foldin stream beside its peers, in turns."""

import sys
from collections.abc import Iterator
from functools import partial
from statistics import median

import numpy as np

import foldin
from benchmarks.common import Split, in_turns, splits, spread
from benchmarks.contenders import Backlog, broker_and_store, running
from benchmarks.results import Lead, publish
from foldin.kafka.clients import new_admin
from foldin.kafka.reading import read_all
from foldin.kafka.topics import existing
from foldin.ratings import Ratings
from foldin.settings import Settings
from foldin.wire.factors import decode_update
from foldin.wire.ratings import encode_events

WARM_UP, EVENTS, GOAL = 20_000, 1_000_000, 6
FOR_QUIX = 60_000  # its cost for an event does not depend on the backlog
CONTENDERS = "foldin", "plain 1000000", "quix", "forwarding"


def events_a_second(name: str, settings: Settings, events: Ratings) -> float:
    events = events[: WARM_UP + FOR_QUIX] if name == "quix" else events
    with running(name, settings) as contender:
        backlog = Backlog(contender)
        for part in events[:WARM_UP], events[WARM_UP:]:
            backlog.hold(encode_events(part))
            rate = len(part) / backlog.release()
    check(name, contender.settings, events)
    print(f"{name}: {rate:,.0f}", file=sys.stderr)
    return rate


def check(name: str, settings: Settings, events: Ratings) -> None:
    """Each has published every user. Those that solve must predict as `fold_in` does."""
    factors = existing(admin := new_admin(settings), settings.names.factors)
    latest = {own.key().decode(): own.value() for own in read_all(settings, admin, factors)}
    if missing := {f"user:{user}" for user in events.users.distinct()} - latest.keys():
        raise RuntimeError(f"{name} has not published {len(missing)} users")
    if name in ("quix", "forwarding"):
        return
    # The plain consumer publishes only what it touches, which leaves out settled items.
    pairs = zip(events.users, events.items, strict=True)
    users, items = zip(*[(u, i) for u, i in pairs if f"item:{i}" in latest][:20_000], strict=True)
    left = np.array([decode_update(latest[f"user:{user}"]).vector for user in users])
    right = np.array([decode_update(latest[f"item:{item}"]).vector for item in items])
    model = foldin.load(settings.store).fold_in(events)
    published = (left * right).sum(axis=1).clip(*model.rating_range)
    np.testing.assert_allclose(published, model.predict(users, items), atol=1e-4)


def workloads() -> Iterator[Split]:
    """Times are made distinct, since the plain consumer takes arrival as the order of time."""
    for name, known, later in splits(WARM_UP + EVENTS):
        orders = {f"{name}, random order": Ratings.joined([known, later])}
        if name == "real":
            every = orders[f"{name}, random order"]
            orders[f"{name}, time order"] = every[np.argsort(every.times, kind="stable")]
        for order, ratings in orders.items():
            times = 1_600_000_000 + np.arange(len(ratings))
            ratings = Ratings(ratings.users, ratings.items, ratings.values, times)
            yield Split(order, ratings[: len(known)], ratings[len(known) :])


def main() -> None:
    rows, leads = [], []
    for name, known, events in workloads():
        with broker_and_store(known) as settings:
            runs = {who: partial(events_a_second, who, settings, events) for who in CONTENDERS}
            runs["foldin"]()  # or the first contender would pay for compiling the broker's code
            rates = in_turns(runs)
        ours, *peers, forwarding = map(median, rates.values())
        leads.append(Lead(f"stream, {name}", ours / max(peers), GOAL))
        own = spread([rate / 1000 for rate in rates["foldin"]], ".0f")
        others = [f"{rate / 1000:.0f}" for rate in (*peers, forwarding)]
        rows.append([name, own, *others[:-1], leads[-1], others[-1], f"{ours / forwarding:.2f}"])
    header = [
        "Thousand events a second",
        "foldin",
        "NumPy",
        "Quix and River",
        f"Lead (goal {GOAL})",
    ]
    publish("stream", [*header, "Forwarding", "foldin's share of that"], rows, leads)


if __name__ == "__main__":
    main()
