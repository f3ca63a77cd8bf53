"""A team's own topic, with its schema registry; and forgetting a user."""

import json

import numpy as np
import pytest
from confluent_kafka.schema_registry.avro import AvroDeserializer

import foldin
from foldin.settings import Settings
from foldin_batch import jobs
from tests.helpers import LATER, as_ratings, assert_one_line_error, random_events, run_foldin
from tests.integration.deployment import eventually
from tests.reference import expected_table, with_forgets
from tests.registry import BY_TOPIC, running_registry

REVIEW = {
    "type": "record",
    "name": "Review",
    "fields": [
        {"name": "sku", "type": "string"},
        {"name": "stars", "type": ["null", "float"]},
        {"name": "at", "type": "long"},
        {"name": "text", "type": "string", "default": ""},
    ],
}
SETTINGS = """
factors_format = "avro"
topics = {{ ratings = "{0}reviews", factors = "{0}vectors" }}
registry = {{ url = "{1}" }}
[events]
user = "@key"
item = "sku"
rating = "{2}"
timestamp = "at"
null_is_delete = true
"""


@pytest.fixture
def registry():
    with running_registry() as registry:
        yield registry


def test_an_avro_topic_is_checked_and_read_through_an_outage(trained, snapshot, registry):
    prefix, events = trained.prefix, random_events(np.random.default_rng(0), 900)
    trained.create_topic("reviews", 3)
    trained.factors.topic = f"{prefix}vectors"
    deserialize = AvroDeserializer(registry.client(), conf=BY_TOPIC)
    trained.parse_update = deserialize
    old, new = (registry.avro(REVIEW | {"doc": doc}, f"{prefix}reviews") for doc in "12")
    values = [
        (new if at >= 300 else old)({"sku": item, "stars": rating, "at": time})
        for at, (_, item, rating, time) in enumerate(events)
    ]

    def send(start, end):
        for (user, *_), value in zip(events[start:end], values[start:end], strict=True):
            trained.producer.produce(f"{prefix}reviews", value, user)
        assert trained.producer.flush(30) == 0

    send(0, 300)
    trained.configure(SETTINGS.format(prefix, registry.url, "score"))
    assert_one_line_error(run_foldin("check", *trained.options), "300 of 300", "score is missing")
    trained.configure(SETTINGS.format(prefix, registry.url, "stars"))
    found, users = json.loads(trained.run("check", "--json")), {user for user, *_ in events[:300]}
    assert found["ratings"] + found["deletes"] == found["own_times"] == 300
    assert (found["formats"], found["ignored_fields"]) == (["Avro schema 1"], ["text"])
    assert found["ids"]["user"] == [len(users), len(users & {*snapshot.sides["user"].ids})]
    topics = trained.admin.list_topics(timeout=10).topics
    assert sorted(name for name in topics if prefix in name) == [
        f"{prefix}ratings",
        f"{prefix}reviews",
    ]

    worker = trained.start()
    trained.wait_for_table(expected_table(snapshot, events[:300]), model=1)
    registry.outage = 503, "down"
    send(300, 600)
    worker.answers("/readyz", 503, "schema registry")
    send(600, 900)
    trained.producer.produce(f"{prefix}reviews", b"\0\0\0\1\0junk", "u1")
    trained.producer.flush(30)
    registry.outage = None
    table = trained.wait_for_table(expected_table(snapshot, events), model=1)
    worker.answers("/readyz", 200)

    def check_letters():
        reasons = [
            dict(letter.headers())["foldin.reason"] for letter in trained.dead_letters.read()
        ]
        assert (reasons, worker.metric("foldin_events_total")) == ([b"unknown_schema"], 900)

    eventually(check_letters)
    with foldin.Replica(trained.bootstrap, prefix, topics={"factors": f"{prefix}vectors"}) as live:
        dot = np.dot(table["user:u1"]["vector"], table["item:i1"]["vector"])
        assert live.predict(["u1"], ["i1"])[0] == pytest.approx(dot, abs=1e-5)

    for _ in range(400):
        trained.producer.produce(f"{prefix}reviews", b'{"product": 1, "stars": 1}', "u1")
    trained.producer.flush(30)
    eventually(lambda: worker.has_logged("most likely do not fit the topic. The usual cause: 'sku"))


def test_a_user_is_forgotten_by_event_or_command_for_good(trained, snapshot, ratings):
    events, forgets = random_events(np.random.default_rng(1), 900), {"u390": LATER + 450}
    settings = Settings(str(trained.store.root), trained.bootstrap, trained.prefix)
    worker = trained.start()
    trained.send(events[:600])
    trained.send_bytes([json.dumps({"user": "u390", "op": "forget", "timestamp": LATER + 450})])
    trained.wait_for_table(
        expected_table(snapshot, with_forgets(snapshot, events[:600], forgets)), 1
    )
    trained.run("forget", "u391")
    trained.send(events[600:])
    forgets["u391"] = LATER + 10**6
    expected = expected_table(snapshot, with_forgets(snapshot, events, forgets))
    assert "user:u391" not in trained.wait_for_table(expected, model=1)

    jobs.retrain(settings, id)
    jobs.train(settings, [ratings, as_ratings(events)], id)
    jobs.roll_back(settings, 1)
    trained.send([*events, last := ("u391", "i1", 5, None)])
    stored = trained.store.open()
    assert "u391" not in stored.events().users
    late = with_forgets(stored, events, {"u390": LATER + 450})
    late = [event for event in late if event[0] != "u391"] + [(*last[:3], LATER + 10**7)]
    eventually(lambda: worker.has_logged("model 4 is fully published"))

    def check():
        counts = {key: update["ratings"] for key, update in trained.table().items()}
        assert counts == {key: count for key, (_, count) in expected_table(stored, late).items()}

    eventually(check)
