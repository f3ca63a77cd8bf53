"""Events as other teams send them."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldin import FoldinError
from foldin.event_fields import EventFields
from foldin_stream.events.alarm import Alarm
from tests.helpers import LATER, FakeRecord, as_tuples, decoded

NESTED = {"user": "@key", "item": "review.product.sku", "rating": "review.stars", "timestamp": "at"}
CHANGES = {
    "user": ("after.uid", "before.uid", "@key.uid"),
    "item": ("after.pid", "before.pid", "@key.pid"),
    "rating": "after.score",
    "timestamp": "ts_ms",
    "rate_ops": ("c", "u"),
    "delete_ops": ("d",),
    "null_is_delete": True,
}
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4)
    | st.sampled_from(["d", "forget", "4.5", "0001-01-01T00:00+23:00", "1e999", 10**400, -(2**63)]),
    lambda inner: st.lists(inner, max_size=2)
    | st.dictionaries(st.sampled_from(["uid", "pid", "score"]), inner),
    max_leaves=4,
)  # fmt: skip


def record(value, key=None):
    def encoded(data):
        return data if data is None or isinstance(data, bytes) else json.dumps(data).encode()

    return FakeRecord(encoded(value), key=encoded(key))


def rows(events):
    return [(u, i, None if r != r else r, t) for u, i, r, t in as_tuples(events)]


def test_nested_fields_the_key_and_numbers_as_text():
    value = {"review": {"product": {"sku": 7}, "stars": " 4.5"}, "at": "1600000000", "user": "no"}
    events, dead = decoded([record(value, b"007"), record(value, "Zoë")], **NESTED)
    assert (rows(events), dead) == (
        [(user, "7", 4.5, 1_600_000_000) for user in ("007", "Zoë")],
        [],
    )


def test_a_database_s_changes():
    row, key = {"uid": 1, "pid": 2, "score": 3}, {"uid": 8, "pid": 9}
    records = [
        record({"op": "c", "before": None, "after": row, "ts_ms": 1_600_000_000_000}),
        record({"op": "d", "before": row, "after": None}, b"not JSON, and not needed"),
        record({"op": "u", "after": row | {"score": None}}),
        record(None, key),
    ]
    events, dead = decoded(records, **CHANGES)
    deletes = [("1", "2", None, LATER)] * 2 + [("8", "9", None, LATER)]
    assert (rows(events), dead) == ([("1", "2", 3, 1_600_000_000), *deletes], [])


def test_a_flag_for_deletes():
    records = [record({"user": 1, "item": 2, "rating": 3, "gone": gone}) for gone in (False, True)]
    events, _ = decoded(records, op="gone", rate_ops=(False,), delete_ops=(True,))
    assert [rating for _, _, rating, _ in rows(events)] == [3, None]


@pytest.mark.parametrize(
    ("fields", "value", "key", "words"),
    [
        (NESTED, {"review": {"product": {"sku": 7}, "stars": 1}}, None, "@key is missing"),
        (NESTED, {"review": {"product": {"sku": 7}, "stars": 1}}, bytes(7) + b"1", "plain text"),
        (NESTED, {"review": {"product": None, "stars": 1}}, b"a", "review.product.sku is missing"),
        (NESTED, {"review": {"product": 7, "stars": 1}}, b"a", "review.product: Expected object"),
        (NESTED, {"review": {"product": {"sku": 7}, "stars": "4,5"}}, b"a", "review.stars: '4,5'"),
        (CHANGES, {"op": "c", "after": {"uid": 1, "pid": 2}}, None, "after.score is missing"),
        (CHANGES, {"op": "t", "after": {"uid": 1, "pid": 2}}, None, "op: 't' is not in rate_ops"),
        (CHANGES, b"", {"uid": 1, "pid": 2}, "no value"),
        (CHANGES, None, b"1:2", "@key: "),
        ({}, {"user": 1, "item": 2, "op": "forget"}, None, "item: a forget is of all items"),
        ({}, b"\0\0\0\0\1\2", None, "[registry]"),
    ],
)
def test_the_field_at_fault_is_named(fields, value, key, words):
    events, (letter,) = decoded([record(value, key)], **fields)
    assert words in letter.error.detail
    assert (len(events), events.forgets) == (0, {})


def test_of_several_forgets_the_latest_counts():
    times = [5, 9, 7]
    events, dead = decoded([record({"user": 1, "op": "forget", "timestamp": t}) for t in times])
    assert (events.forgets, len(events), dead) == ({"1": 9000}, 0, [])


@pytest.mark.parametrize(
    "fields", [{"item": "user"}, {"item": "user.item"}, {"user": ()}, {"rate_ops": ("delete",)}]
)
def test_fields_that_clash_are_refused(fields):
    with pytest.raises(FoldinError):
        EventFields(**fields)


@given(
    st.sampled_from([{}, NESTED, CHANGES]),
    st.lists(st.tuples(*[st.none() | st.binary(max_size=9) | anything] * 2), max_size=3),
    st.lists(
        st.fixed_dictionaries(
            {},
            optional=dict.fromkeys(
                ["user", "item", "rating", "timestamp", "op", "after"], anything
            ),
        ),
        max_size=3,
    ),
)
def test_any_record_is_an_event_or_a_dead_letter_whatever_its_batch(fields, junk, odd):
    records = [record(*both) for both in junk] + [record(value, b"key") for value in odd]
    events, dead = decoded(records, **fields)
    alone = [decoded([own], **fields) for own in records]
    assert all(len(own) + len(own.forgets) + len(letters) == 1 for own, letters in alone)
    assert rows(events) == [row for own, _ in alone for row in rows(own)]
    assert [d.headers for d in dead] == [d.headers for _, letters in alone for d in letters]
    assert not np.isinf(events.values).any()


def test_the_alarm_names_the_field_once_a_minute_and_only_if_nearly_all_are_invalid():
    _, dead = decoded([record(b"junk"), *[record({"uid": 1, "item": 1, "rating": 1})] * 18])
    alarm = Alarm()
    assert [alarm.note(40, dead, 0), alarm.note(19, dead, 1)] == [None, None]
    assert "19 of 20 records" in (message := alarm.note(1, [], 2))
    assert "user is missing" in message
    assert [bool(alarm.note(20, dead, time)) for time in (61, 62)] == [False, True]
