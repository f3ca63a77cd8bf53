"""The three ways to consume: a Replica, HTTP, and a mirror in Redis."""

import itertools
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path
from threading import Event

import numpy as np
import pytest
import requests
from redis import Redis

import foldin
from examples.mirror_to_redis import predict
from foldin import FoldinError, Ratings, Replica
from foldin_cli.broker.server import free_port
from foldin_cli.processes import child_process
from tests.helpers import LATER, as_ratings, program, python_of, random_events
from tests.integration.deployment import eventually

EVENTS = random_events(np.random.default_rng(0), 500)
PAIRS = [user for user, *_ in EVENTS], [item for _, item, *_ in EVENTS]


def names(scored):
    return [name for name, _ in scored]


def test_a_replica_answers_as_the_model_does_and_lists_updates(trained, model):
    with (
        pytest.raises(FoldinError, match="no whole model"),
        Replica(trained.bootstrap, trained.prefix, timeout=0.1),
    ):
        pass
    trained.start()
    with Replica(trained.bootstrap, trained.prefix) as live:
        np.testing.assert_array_equal(live.predict(*PAIRS), model.predict(*PAIRS))
        assert names(live.recommend("?")) == names(model.recommend("?"))
        updates = live.updates()
        for rating, count in (5, 1), (None, 0):
            trained.send([("a", "x", rating, LATER + 1 - count)])
            assert {(u.kind, u.id, u.ratings) for u in (next(updates), next(updates))} == {
                ("user", "a", count),
                ("item", "x", count),
            }
            assert bool(live.get("user", "a")) == bool(count)
        trained.send(EVENTS)
        folded = model.fold_in(as_ratings(EVENTS))
        eventually(
            lambda: np.testing.assert_allclose(
                live.predict(*PAIRS), folded.predict(*PAIRS), atol=1e-4
            )
        )
        rated = set(names(live.recommend("u400", 999))) - set(names(folded.recommend("u400", 999)))
        assert names(live.recommend("u400", exclude=rated)) == names(folded.recommend("u400"))
        assert names(live.similar_items("i1")) == names(folded.similar_items("i1"))
        assert (live.model, live.staleness < 30) == (1, True)
    assert len(list(updates)) > 50


def scaled(snapshot, factor):
    """The same predictions, but not if its users meet another model's items."""
    sides = {}
    for (kind, side), by in zip(snapshot.sides.items(), (factor, 1 / factor), strict=True):
        means = side.factors.means.copy()
        means[:, :-1] *= by
        sides[kind] = replace(side, factors=side.factors._replace(means=means))
    return replace(snapshot, sides=sides)


def test_ten_swaps_fail_no_request_and_mix_no_models(trained, snapshot, model, ratings):
    trained.configure("republish_rate = 1000")
    trained.start()
    url, done, seen = trained.serve().ready(), Event(), {"http": set(), "replica": set()}
    pairs = ratings.users[:200], ratings.items[:200]
    expected, listed = model.predict(*pairs), names(model.recommend("u1"))

    def over_http(session):
        found = session.get(f"{url}/users/u1/recommendations", timeout=30).json()
        assert [entry["item"] for entry in found["items"]] == listed
        seen["http"].add(found["model"])

    def from_a_replica(live):
        np.testing.assert_allclose(live.predict(*pairs), expected, atol=1e-4)
        seen["replica"].add(live.model)

    def keep_asking(ask, client):
        with client:
            while not done.wait(0.002):
                ask(client)

    def all_show(number):
        assert [job.result() for job in jobs if job.done()] == []
        assert all(number in models for models in seen.values())

    with ThreadPoolExecutor() as pool:
        try:
            jobs = [pool.submit(keep_asking, over_http, requests.Session())]
            jobs += [
                pool.submit(keep_asking, from_a_replica, Replica(trained.bootstrap, trained.prefix))
            ]
            eventually(lambda: all_show(1))
            for number in range(2, 12):
                trained.store.promote(scaled(snapshot, number), trained.store.current(), 4, None)
                if number == 6:
                    eventually(lambda: has_begun(trained, 6))
                    jobs += [
                        pool.submit(
                            keep_asking, from_a_replica, Replica(trained.bootstrap, trained.prefix)
                        )
                    ]
                eventually(lambda number=number: all_show(number))
        finally:
            done.set()
    assert [job.result() for job in jobs] == [None] * 3


def has_begun(deployment, model):
    assert any(update["model"] == model for update in deployment.table().values())


def test_the_api(trained, model):
    trained.start()
    url = trained.serve().ready()

    def ask(path, body=None, method=None, status=200):
        reply = requests.request(
            method or ("GET" if body is None else "POST"), url + path, json=body, timeout=30
        )
        assert reply.status_code == status, reply.text
        return reply.json()

    def items(*request):
        return [entry["item"] for entry in ask(*request)["items"]]

    listed = names(model.recommend("u1", 20))
    assert items("/users/u1/recommendations?n=5&offset=5") == listed[5:10]
    assert items(
        f"/users/u1/recommendations?allow={listed[3]}&allow={listed[1]}&deny={listed[1]}"
    ) == [listed[3]]
    assert ask("/users/nobody/recommendations")["fallback"]
    assert items("/items/i1/similar") == names(model.similar_items("i1"))
    assert [entry["user"] for entry in ask("/users/u1/similar")["users"]] == names(
        model.similar_users("u1")
    )
    assert (
        ask("/users/active?n=1")["users"][0]["score"]
        > 100
        < ask("/items/popular")["items"][0]["score"]
    )

    given = [
        {"item": item, "rating": value} for item, value in ((listed[0], 5), ("x", 1), ("y", 2))
    ]
    for user in None, "u1":
        folded = model.fold_in(
            Ratings([user or "a"] * 3, *zip(*map(dict.values, given), strict=True))
        )
        expected = names(folded.recommend(user or "a"))
        assert items("/recommendations", {"user": user, "ratings": given}) == expected
        (found,) = ask("/predictions", [{"user": user, "ratings": given, "items": [listed[1]]}])[
            "predictions"
        ]
        assert (
            found["low"]
            < found["rating"]
            == pytest.approx(folded.predict([user or "a"], listed[1:2])[0], abs=1e-4)
        )
    assert items("/users/u1/recommendations") == listed[:10]

    scores = [dict(model.recommend(user, 999)) for user in ("u1", "u2")]
    for strategy, combine in ("average", sum), ("least_misery", min):
        best = max(
            scores[0].keys() & scores[1].keys(),
            key=lambda item: combine(own[item] for own in scores),
        )
        assert (
            items(
                "/recommendations/group",
                {"members": [{"user": "u1"}, {"user": "u2"}], "strategy": strategy},
            )[0]
            == best
        )

    for value in 1, 5:
        assert ask(
            "/ratings?wait=true",
            [
                {"user": "a/b", "item": 7, "rating": value},
                {"user": "a/b", "item": "i1", "rating": 3},
            ],
            status=202,
        )["included"]
        surprising = ask("/users/a%2Fb/ratings?order=surprising")["ratings"]
        assert {own["item"]: own["rating"] for own in surprising} == {"7": value, "i1": 3}
    why = ask("/users/a%2Fb/explanation?item=i2")
    assert why["average_user"] + sum(own["score"] for own in why["because"]) == pytest.approx(
        why["rating"], abs=0.02
    )
    assert why["rating"] == ask("/predictions?user=a/b&item=i2")["rating"]
    assert ask("/users/a%2Fb/ratings?item=7&item=i1&wait=true", method="DELETE", status=202)[
        "included"
    ]
    assert ask("/users/a%2Fb/ratings")["ratings"] == []

    for path, body, words in [
        ("/users/u1/recommendations?n=0", None, "query.n"),
        ("/users/u1/recommendations?popularity=-1", None, "popularity"),
        (f"/predictions?user={'x' * 513}&item=i1", None, "512 characters"),
        ("/recommendations", {"ratings": [{"item": "i1", "rating": 1e300}]}, "outside"),
        ("/recommendations", {"users": ["u1"]}, "body.users"),
        (
            "/ratings",
            [{"user": "a", "item": "b", "rating": 3, "timestamp": "2999-01-01"}],
            "future",
        ),
    ]:
        assert words in ask(path, body, status=422)["detail"]
    documented = Path(__file__).parents[2].joinpath("docs/api.md").read_text()
    assert [path for path in ask("/openapi.json")["paths"] if path not in documented] == []


def test_the_redis_example_gives_the_same_scores(trained, model, tmp_path):
    port, example = free_port(), Path(__file__).parents[2] / "examples/mirror_to_redis.py"
    server = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    trained.cleanup.enter_context(child_process(server, tmp_path / "redis.log", tmp_path))
    trained.start().answers("/readyz", 200)
    mirror = [
        sys.executable,
        str(example),
        trained.bootstrap,
        f"redis://127.0.0.1:{port}",
        trained.prefix,
    ]
    trained.cleanup.enter_context(child_process(mirror, tmp_path / "mirror.log"))
    redis, expected = (
        Redis("127.0.0.1", port),
        model.fold_in(as_ratings([("a", "i1", 3, LATER)])).predict(["a"], ["i2"])[0],
    )

    def shows(value):
        assert predict(redis, "a", "i2") == value

    trained.send([("a", "i1", 3, LATER)])
    eventually(lambda: shows(pytest.approx(expected, abs=1e-4)))
    trained.send([("a", "i1", None, LATER + 1)])
    eventually(lambda: shows(None))


def test_the_manuals_replica_example_runs(trained):
    trained.start()
    code = python_of("consuming.md").replace('"localhost:9092"', "*where").replace("...", "break")
    names = {"foldin": foldin, "where": (trained.bootstrap, trained.prefix)}
    running = trained.cleanup.enter_context(ThreadPoolExecutor(1)).submit(exec, code, names)
    for time in itertools.count(LATER):
        trained.send([("ada", f"new {time}", 4, time)])
        if wait([running], 0.2).done:
            break
    running.result()
    assert names["update"].model == 1
