"""The messages, and the schemas that describe them."""

import json
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from jsonschema import Draft202012Validator

from foldin import FoldinError, Ratings
from foldin.ids import KINDS
from foldin.sharding import shards_of
from foldin.wire import log
from foldin.wire.factors import FactorUpdate, decode_update, encode_updates
from foldin.wire.models import ModelInfo, ShardComplete, decode_announcement, encode_announcement
from foldin.wire.ratings import RatingEvent, Reason, encode_events
from tests.helpers import LATER, FakeRecord, as_tuples, decoded

SCHEMAS = {
    path.name.removesuffix(".schema.json"): json.loads(path.read_text())
    for path in (Path(__file__).parent.parent / "schemas").glob("*.schema.json")
}
ids = st.text(min_size=1, max_size=8)


def valid(name, document):
    return Draft202012Validator(SCHEMAS[name]).is_valid(document)


def intake(*values):
    return decoded([FakeRecord(value, offset=at) for at, value in enumerate(values)])


@pytest.mark.parametrize("name", SCHEMAS)
def test_schemas_are_sound_and_their_examples_fit(name):
    Draft202012Validator.check_schema(SCHEMAS[name])
    assert all(valid(name, example) for example in SCHEMAS[name]["examples"])
    assert not valid(name, {})


@pytest.mark.parametrize(
    ("name", "struct"),
    [
        ("rating-event", RatingEvent),
        ("factor-update", FactorUpdate),
        ("model-info", ModelInfo),
        ("shard-complete", ShardComplete),
    ],
)
def test_schemas_have_the_fields_of_the_code(name, struct):
    assert SCHEMAS[name]["properties"].keys() - {"type"} == set(struct.__struct_fields__)


@pytest.mark.parametrize("name", ["model-info", "shard-complete"])
def test_announcements_are_written_as_the_examples(name):
    (example,) = SCHEMAS[name]["examples"]
    key, value = encode_announcement(decode_announcement(json.dumps(example)))
    assert (json.loads(value), key in ("model:7", "shard:3")) == (example, True)


def test_the_example_events_are_accepted():
    examples = [json.dumps(example).encode() for example in SCHEMAS["rating-event"]["examples"]]
    events, dead = decoded([FakeRecord(value, time=-1) for value in examples], 2 * 10**12)
    assert (events.times.tolist(), dead) == ([1767312000_000, 1767312000_000, 2 * 10**12], [])


@given(
    st.sampled_from(["user", "item", "rating", "timestamp", "op", "other"]),
    st.sampled_from(
        [..., None, True, 3, 2.5, "", "2020-01-01", "delete", "forget", "3", "x" * 513, [], {}]
    ),
    st.booleans(),
)
def test_intake_and_the_schema_agree(field, value, deleting):
    event = {
        "user": "a",
        "item": 1,
        **({"op": "delete"} if deleting else {"rating": 3}),
        field: value,
    }
    event = {name: value for name, value in event.items() if value is not ...}
    _, dead = intake(json.dumps(event).encode())
    malformed = [letter for letter in dead if "is not a time" not in letter.error.detail]
    malformed = malformed or (field == "timestamp" and isinstance(value, bool | list | dict))
    assert valid("rating-event", event) == (not malformed)


def test_only_real_nesting_counts_against_the_limit():
    extras = b"[" * 99 + b"]" * 99, b'"\\"%b"' % (b"[{" * 999), b"[%b0]" % (b"{}, " * 999)
    events, dead = intake(*(b'{"user": 1, "item": 1, "rating": 1, "x": %b}' % x for x in extras))
    assert (len(events), dead) == (3, [])


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (None, "empty"),
        (b"", "empty"),
        (b'{"user": "a", "it', "not_json"),
        (b'{"user": "\xff", "item": 1, "rating": 1}', "not_json"),
        (b'{"user": "\\ud800", "item": 1, "rating": 1}', "not_json"),
        (b'{"x": ' + b"[" * 100_000, "too_deep"),
        (b'{"user": 1, "item": 1, "rating": 1, "x": %b}' % (b"[" * 100 + b"]" * 100), "too_deep"),
        (b'{"user": 1, "item": 1, "rating": 1, "x": "%b"}' % (b"x" * 2**20), "too_large"),
        (b"[]" * 101 + b'"' + b'\\"' * 500_000, "bad_field"),
        (b'{"user": 1' + b"0" * 900_000 + b', "item": 1, "rating": 1}', "bad_field"),
        (b'{"user": 1, "item": 1, "rating": NaN}', "not_json"),
        (b"[1, 2, 3]", "bad_field"),
        (b'{"user": 1.5, "item": 1, "rating": 1}', "bad_field"),
        (b'{"user": 1' + b"0" * 600 + b', "item": 1, "rating": 1}', "bad_field"),
        (b'{"user": 1, "item": 1, "rating": 1, "op": "remove"}', "bad_field"),
        (b'{"user": 1, "item": 1, "rating": null}', "bad_rating"),
        (b'{"user": 1, "item": 1, "rating": "NaN"}', "bad_rating"),
        (b'{"user": 1, "item": 1, "rating": 1e999}', "bad_field"),
        (b'{"user": 1, "item": 1, "rating": 99}', "off_scale"),
        (b'{"user": 1, "item": 1, "rating": 1, "timestamp": "soon"}', "bad_time"),
        (b'{"user": 1, "item": 1, "rating": 1, "timestamp": 1e300}', "bad_time"),
        (b'{"user": 1, "item": 1, "rating": 1, "timestamp": "2127-01-01"}', "future"),
        (b'{"user": 1, "item": 1, "rating": 1, "timestamp": %d}' % (LATER + 301), "future"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_bad_events_get_their_reason_and_the_rest_go_on(value, reason):
    events, (letter,) = intake(value, b'{"user": 7, "item": "007", "rating": 4}')
    headers = {name: value.decode() for name, value in letter.headers}
    assert valid("dead-letter", headers)
    assert headers["foldin.reason"] == reason
    assert as_tuples(events) == [("7", "007", 4, LATER)]


def test_the_schema_lists_every_reason():
    assert SCHEMAS["dead-letter"]["properties"]["foldin.reason"]["enum"] == list(get_args(Reason))


@given(st.binary(max_size=6), st.integers(0, 60), st.integers(0, 6))
def test_any_bytes_are_an_event_or_a_dead_letter(junk, at, replaced):
    good = b'{"user":"a","item":12,"rating":4.5,"timestamp":"2020-01-01"}'
    events, dead = intake(good[:at] + junk + good[at + replaced :])
    assert len(events) + len(dead) == 1


def test_stamps_order_by_partition_then_offset():
    value = b'{"user": 1, "item": 1, "rating": 1}'
    records = [FakeRecord(value, *at) for at in [(0, 0), (0, 2**44), (1, 0), (9999, 1)]]
    assert (np.diff(decoded(records)[0].origins, prepend=10**12) > 0).all()


@given(
    st.lists(
        st.tuples(ids, ids, st.floats(1, 5, width=32), st.integers(0, LATER * 1000), st.booleans()),
        min_size=1,
    )
)
def test_produced_events_arrive_through_the_log_unchanged(rows):
    users, items, values, times, deleted = zip(*rows, strict=True)
    sent = Ratings(users, items, values, np.array(times, "datetime64[ms]"), deleted)
    events, _ = intake(*(value for _, value in encode_events(sent)))
    entries = [log.unpack(FakeRecord(data, shard)) for shard, data in log.pack(events, 5)]
    for kind in KINDS:
        own = [entry for entry in entries if entry.record.kind == kind]
        for shard, _, record in own:
            assert set(shards_of(log.as_events([record]).ids(kind), 5)) == {shard}
        read = log.as_events([entry.record for entry in own])
        read = read.take(np.argsort(read.origins))
        assert (read.users, read.items, read.times.tolist()) == (users, items, list(times))
        np.testing.assert_array_equal(read.values, sent.values)


def test_log_records_stay_small_whatever_the_ids():
    many = Ratings(["😀" * 512] * 3000, range(3000), [1] * 3000).stamped(0)
    records = [data for _, data in log.pack(many, 1)]
    assert max(map(len, records)) <= 250_000
    assert log.count_events(log.unpack(FakeRecord(data)) for data in records) == 6000


def test_a_foreign_record_in_the_log_is_named():
    with pytest.raises(FoldinError, match="offset 7 of ratings/2: foldin did not write it"):
        log.unpack(FakeRecord(b"hello", 2, 7))


@given(
    ids,
    arrays(np.float32, (2, 5), elements=st.floats(allow_nan=False, allow_infinity=False, width=32)),
)
def test_updates_fit_the_schema_and_keep_every_bit(name, vectors):
    update, tombstone = encode_updates("item", [name, "gone"], vectors, np.array([3, 0]), 7)
    assert (update[0], tombstone) == (f"item:{name}", ("item:gone", None))
    assert valid("factor-update", json.loads(update[1]))
    decoded = decode_update(update[1])
    assert (decoded.kind, decoded.id, decoded.model, decoded.ratings) == ("item", name, 7, 3)
    np.testing.assert_array_equal(np.float32(decoded.vector), vectors[0])
