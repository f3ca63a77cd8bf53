import json
import time
import uuid
from collections import Counter

import numpy as np
import pytest

import foldin
from foldin.settings import Settings
from foldin.synthetic import synthetic_ratings
from foldin_batch import jobs
from tests.helpers import LATER, as_ratings, as_tuples, random_events, write_csv
from tests.integration.deployment import eventually
from tests.reference import expected_table


def assert_predicts_as(table, model):
    users, items = ([u for u in table.values() if u["kind"] == kind] for kind in ("user", "item"))
    dots = np.array([user["vector"] for user in users]) @ np.array([i["vector"] for i in items]).T
    pairs = [(user["id"], item["id"]) for user in users for item in items]
    low, high = model.rating_range
    expected = model.predict(*zip(*pairs, strict=True))
    np.testing.assert_allclose(dots.ravel().clip(low, high), expected, atol=1e-4 * (high - low))


def test_the_table_is_fold_in_of_all_events_across_a_restart_and_a_swap(empty, ratings, tmp_path):
    empty.run("train", write_csv(tmp_path / "ratings.csv", ratings), "--rank", 8)
    first, first_model = empty.store.open(), foldin.load(empty.store.root)
    events = random_events(np.random.default_rng(0), 4000)
    empty.send(events[:1000])  # before there is any worker
    worker = empty.start()
    empty.wait_for_table(expected_table(first, events[:1000]), model=1)

    empty.send(events[1000:1500])
    worker.process.kill()
    empty.send(events[1500:2000] + events[:200])
    worker = empty.start()
    table = empty.wait_for_table(expected_table(first, events[:2000]), model=1)
    assert_predicts_as(table, first_model.fold_in(as_ratings(events[:2000])))

    retraining = empty.run_in_background("retrain")
    sent = 2000
    while not retraining.done() and sent < 3800:
        empty.send(events[sent : (sent := sent + 10)])
        time.sleep(0.02)
    retraining.result()
    empty.send(events[sent:])
    second = empty.store.open()
    assert first.facts.ratings < second.facts.ratings
    table = empty.wait_for_table(expected_table(second, events), model=2)
    assert_predicts_as(table, foldin.load(empty.store.root).fold_in(as_ratings(events)))
    assert table.keys() == expected_table(first, events).keys()
    assert worker.process.poll() is None

    for shard in range(16):
        values = (r.value() for r in empty.factors.read() if r.partition() == shard and r.value())
        models = [json.loads(value)["model"] for value in values]
        assert models == sorted(models)


def test_markers_say_where_each_shard_is_complete(trained, snapshot):
    trained.start()
    trained.wait_for_table(expected_table(snapshot, []), model=1)
    trained.run("retrain")
    second = trained.store.open()
    table = trained.wait_for_table(expected_table(second, []), model=2)

    def announcements():
        latest = {
            record.key().decode(): json.loads(record.value()) for record in trained.models.read()
        }
        assert [latest.get(f"shard:{shard}", {}).get("model") for shard in range(4)] == [2] * 4
        return latest

    latest = eventually(announcements)
    before_markers = {
        record.key().decode(): json.loads(record.value())
        for record in trained.factors.read()
        if record.offset() < latest[f"shard:{record.partition()}"]["offset"]
    }
    assert before_markers == table
    info = latest["model:2"]
    average = foldin.load(trained.store.root).predict(["?"], ["?"])[0]
    assert np.dot(info["average_user"], info["average_item"]) == pytest.approx(average)

    rule, model = info["ranking"], foldin.load(trained.store.root)
    scores = {
        item["id"]: np.dot(info["average_user"], item["vector"])
        + rule["item_bias"] * item["vector"][-1]
        + rule["log_ratings"] * np.log(1 + item["ratings"])
        for item in table.values()
        if item["kind"] == "item"
    }
    assert scores == pytest.approx(dict(model.recommend("?", len(scores))), abs=1e-4)
    assert (info["shards"], info["rating_range"]) == (4, [0.5, 5])


def test_after_a_restart_one_more_rating_is_solved_with_the_fifty_before(
    trained, snapshot, ratings
):
    user = next(user for user, count in Counter(ratings.users).items() if count == 50)
    worker = trained.start()
    trained.wait_for_table(expected_table(snapshot, []), model=1)
    worker.stop()
    published = len(trained.factors.read())

    trained.start()
    trained.send(events := [(user, "one more", 1, LATER)])
    table = trained.wait_for_table(expected_table(snapshot, events), model=1)
    assert table[f"user:{user}"]["ratings"] == 51
    assert len(trained.factors.read()) == published + 2


def test_the_greatest_stamp_wins_also_after_a_retrain(trained, snapshot):
    trained.start()
    for rating, seconds in (2, 10), (5, 20), (5, 20), (1, 15):
        trained.send([("a", "x", rating, LATER + seconds)])
    trained.send([("b", "x", 3, LATER)] * 3)  # behind those on each partition
    outcome = [("a", "x", 5, LATER + 20), ("b", "x", 3, LATER)]
    trained.wait_for_table(expected_table(snapshot, outcome), model=1)

    trained.run("retrain")
    second = trained.store.open()
    assert [event for event in as_tuples(second.events()) if event[0] == "a"] == outcome[:1]
    trained.send(late := [("a", "x", 1, LATER + 15)] * 3 + [("c", "y", 3, LATER)])
    trained.wait_for_table(expected_table(second, late[-1:]), model=2)


def test_deletes_and_a_late_rating_after_the_next_retrain(trained, snapshot, ratings):
    trained.start()
    trained.send(events := [("a", "x", 4, LATER)])
    before = trained.wait_for_table(expected_table(snapshot, events), model=1)

    user, item = ratings.users[0], ratings.items[0]
    bystander = next(other for other in ratings.users if other != user)
    events += [
        (user, item, None, LATER),
        (bystander, "x", None, LATER),
        ("a", "x", None, LATER + 9),
    ]
    trained.send(events[1:])
    after = trained.wait_for_table(expected_table(snapshot, events), model=1)
    assert after[f"user:{user}"]["ratings"] == before[f"user:{user}"]["ratings"] - 1
    keys = Counter((r.key().decode(), r.value() is None) for r in trained.factors.read())
    assert (keys[f"user:{bystander}", False], keys["user:a", True], keys["item:x", True]) == (
        1,
        1,
        1,
    )

    trained.run("retrain")
    trained.send([("a", "x", 2, LATER + 5)] * 3 + (last := [("b", "y", 3, LATER)] * 3))
    assert "user:a" not in trained.wait_for_table(
        expected_table(trained.store.open(), last), model=2
    )


def test_events_without_times_give_what_fold_in_gives_without_times(trained):
    rows = [(f"u{n % 3}", f"new {n}", 1 + 4 * (n < 40)) for n in range(90)]
    trained.start()
    for row in rows:
        trained.send_bytes([json.dumps(dict(zip(["user", "item", "rating"], row, strict=True)))])
    folded = foldin.load(trained.store.root).fold_in(foldin.Ratings(*zip(*rows, strict=True)))

    def check():
        table = trained.table()
        assert {f"item:{item}" for _, item, _ in rows} <= table.keys()
        assert_predicts_as(table, folded)

    eventually(check)


def test_ids_that_vanish_while_no_worker_runs_are_tombstoned(trained, snapshot):
    worker = trained.start()
    trained.send(events := [("a", "x", 4, LATER)])
    trained.wait_for_table(expected_table(snapshot, events), model=1)
    worker.stop()
    jobs.train(
        Settings(str(trained.store.root)), [as_ratings([("a", "x", None, LATER + 1)])], print
    )
    trained.start()
    assert "user:a" not in trained.wait_for_table(expected_table(trained.store.open(), []), model=2)


def test_ids_stay_distinct_and_unchanged_everywhere(trained, snapshot):
    ids = [
        1,
        4294967297,
        9007199254740993,
        str(uuid.UUID(int=5)),
        "a:b",
        "Zoë",
        "007",
        "7",
        '"\n\\',
    ]
    events = [(name, name, 1 + at % 5, LATER) for at, name in enumerate(ids)] + [
        (7, "007", 3, LATER)
    ]
    trained.start()
    trained.send(events)
    as_text = [(str(user), str(item), *rest) for user, item, *rest in events]
    table = trained.wait_for_table(expected_table(snapshot, as_text), model=1)
    assert (table["user:7"]["ratings"], table["user:007"]["ratings"]) == (2, 1)

    trained.run("retrain")
    second = trained.store.open()
    assert set(as_text) <= set(as_tuples(second.events()))
    assert trained.wait_for_table(expected_table(second, []), model=2).keys() == table.keys()


def test_bad_events_are_dead_lettered_and_counted_and_the_rest_applied(trained, snapshot):
    bad = {
        b'{"user": "a", "item"': "not_json",
        b"": "empty",
        None: "empty",
        b'{"user": "a", "item": "x", "rating": null}': "bad_rating",
        b'{"user": "a", "item": "x", "rating": NaN}': "not_json",
        b'{"user": "a", "item": "x", "rating": 99}': "off_scale",
        b'{"user": "a", "item": "x", "rating": 1, "timestamp": "2127-01-01"}': "future",
        b"x" * 999_900: "not_json",
    }
    worker = trained.start()
    trained.send_bytes(bad, key="k", headers={"trace": "t"})
    trained.send(good := [("a", f"i{n}", 4, LATER) for n in range(6)])
    trained.wait_for_table(expected_table(snapshot, good), model=1)

    letters = trained.dead_letters.read()
    headers = [{name: value.decode() for name, value in r.headers()} for r in letters]
    assert {r.value(): h["foldin.reason"] for r, h in zip(letters, headers, strict=True)} == bad
    origins = {(h["foldin.partition"], h["foldin.offset"]) for h in headers}
    assert origins == {(str(n % 3), str(n // 3)) for n in range(len(bad))}
    assert {(r.key(), h["trace"]) for r, h in zip(letters, headers, strict=True)} == {(b"k", "t")}

    def counted():
        assert worker.metric("foldin_events_total") == 6
        assert worker.metric("foldin_dead_letters_total") == len(bad)
        assert worker.metric("foldin_dead_letters_total", reason="empty") == 2
        assert worker.metric("foldin_updates_total") == len(trained.factors.read())
        assert (worker.metric("foldin_model"), worker.metric("foldin_lag_records")) == (1, 0)

    eventually(counted)


def test_a_100_mb_model_goes_through_1_mb_messages(empty):
    users = 390_000
    some = synthetic_ratings(4000, 400, users)
    ratings = foldin.Ratings(np.arange(users), some.items, some.values)
    jobs.train(Settings(str(empty.store.root), model={"rank": 64, "sweeps": 1}), [ratings], print)
    snapshot = empty.store.open()
    assert snapshot.vectors["user"].nbytes > 100e6
    empty.create_topic(
        "factors", 16, config={"cleanup.policy": "compact", "max.message.bytes": 1 << 20}
    )
    empty.start()

    def complete():
        assert len({record.key() for record in empty.models.read()}) == 1 + 16
        assert len(empty.factors.read()) == users + len(ratings.items.distinct())

    eventually(complete, 200)
    update = next(json.loads(r.value()) for r in empty.factors.read() if r.key() == b"user:12345")
    expected = snapshot.vectors["user"][snapshot.sides["user"].ids.index("12345")]
    np.testing.assert_array_equal(np.float32(update["vector"]), expected)
