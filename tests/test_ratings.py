from datetime import UTC, date, datetime

import numpy as np
import pytest

from foldin import FoldinError, Ratings
from foldin.times import NO_TIME

MIDNIGHT = 1_700_006_400


@pytest.mark.parametrize(
    "time",
    [
        MIDNIGHT,
        MIDNIGHT * 1000,
        float(MIDNIGHT),
        np.int32(MIDNIGHT),
        str(MIDNIGHT),
        "2023-11-15",
        "2023-11-15T00:00:00Z",
        "2023-11-15 01:00:00+01:00",
        date(2023, 11, 15),
        datetime(2023, 11, 15),
        datetime(2023, 11, 15, tzinfo=UTC),
        np.datetime64("2023-11-15", "ns"),
    ],
)
@pytest.mark.parametrize("container", [list, np.array])
def test_ways_to_write_a_time(time, container):
    assert Ratings([1], [1], [1], container([time])).times.tolist() == [MIDNIGHT * 1000]


def test_rows_may_lack_a_time():
    times = Ratings([1] * 3, [1] * 3, [1] * 3, [None, float("nan"), 5]).times
    assert times.tolist() == [NO_TIME, NO_TIME, 5000]


def test_an_integer_id_is_its_decimal_text():
    ratings = Ratings(["007", "7", 7, np.int8(7), 2**70], range(5), [1] * 5)
    assert ratings.users == ["007", "7", "7", "7", str(2**70)]
    many = Ratings(np.arange(2000) % 3 + 2**53, np.arange(2000), np.ones(2000))
    assert many.users[:4] == [str(2**53 + n) for n in (0, 1, 2, 0)]


def test_a_whole_float_is_its_integer():
    ratings = Ratings(np.array([7.0, 1e15, 7.0]), [7.0, "7.0", 8], [1] * 3)
    assert (ratings.users, ratings.items) == (["7", str(10**15), "7"], ["7", "7.0", "8"])


def test_columns_are_sequences_and_rows_can_be_picked():
    ratings = Ratings(["a", "b", "c"], [1, 2, 3], [5, None, 3], deleted=[False, True, False])
    assert (len(ratings), ratings.users[-1], ratings.deleted.tolist()) == (3, "c", [0, 1, 0])
    assert ratings[~ratings.deleted].items == ["1", "3"]


def test_the_callers_arrays_are_neither_changed_nor_shared():
    users, values = ["a"], np.array([4], np.float32)
    ratings = Ratings(users, [1], values, deleted=[True])
    users[0] = "b"
    assert (values[0], ratings.users[0]) == (4, "a")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((["a"], ["x", "y"], [1]), "1 values but 2 items"),
        (([""], ["x"], [1]), "1 to 512 characters"),
        ((["a" * 513], ["x"], [1]), "1 to 512 characters"),
        (([1.5], ["x"], [1]), "text or an integer"),
        ((np.array([np.nan]), ["x"], [1]), "text or an integer"),
        (([2.0**53], ["x"], [1]), "too large to be exact"),
        (([True], ["x"], [1]), "text or an integer"),
        (("ab", "xy", [1, 2]), "sequence of ids"),
        ((["a"], ["x"], [float("nan")]), "row 0"),
        ((["a"], ["x"], [1e39]), "row 0"),
        ((["a"], ["x"], ["good"]), "numbers"),
        ((["a"], ["x"], [1], ["yesterday"]), "not a time"),
        ((["a"], ["x"], [1], [MIDNIGHT * 10**6]), "not a time"),
        ((["a"], ["x"], [1], ["2199-01-01"]), "future"),
    ],
)
def test_bad_columns_are_refused(arguments, words):
    with pytest.raises(FoldinError, match=words):
        Ratings(*arguments)
