from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from foldin import FoldinError, read_ratings
from tests.helpers import as_tuples, write_partitioned

SECONDS = [1_500_000_000, 1_500_000_060]
PLAIN = {"user": ["3", "4"], "item": ["42", "7"], "rating": [4.5, 0.0], "timestamp": SECONDS}
ROWS = list(zip(*PLAIN.values(), strict=True))
MOMENTS = [datetime.fromtimestamp(at, UTC) for at in SECONDS]


def written(path, columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=1)
    return path


@pytest.mark.parametrize(
    "changes",
    [
        {"user": [3, 4], "item": [42.0, 7.0], "note": [None, "x"]},
        {"user": pa.array(["3", "4"]).dictionary_encode(), "item": [Decimal(42), Decimal(7)]},
        {"rating": [Decimal("4.5"), Decimal(0)], "timestamp": [at * 1000 for at in SECONDS]},
        {"rating": ["4.5", "0"], "timestamp": [at.isoformat() for at in MOMENTS]},
        {"timestamp": pa.array(MOMENTS, pa.timestamp("ns", "+09:00"))},
    ],
)
def test_column_types_give_the_same_ratings(changes, tmp_path):
    assert as_tuples(read_ratings(written(tmp_path / "000000_0", PLAIN | changes))) == ROWS


def test_a_partitioned_folder_is_read_whole(ratings, tmp_path):
    folder = write_partitioned(tmp_path / "a [b]::c", ratings)
    assert sorted(as_tuples(read_ratings(folder))) == sorted(as_tuples(ratings))


def test_folder_names_supply_columns_that_the_files_lack(tmp_path):
    columns = {name: values for name, values in PLAIN.items() if name != "item"}
    written(tmp_path / "date=2020-01-01" / "movie_id=00%2F7" / "part.parquet", columns)
    assert as_tuples(read_ratings(tmp_path)) == [(u, "00/7", *rest) for u, _, *rest in ROWS]


def test_columns_can_be_named(tmp_path):
    columns = {"buyer": PLAIN["user"], "score": [1, 1], "rating": PLAIN["rating"], "at": SECONDS}
    written(tmp_path / "thing=7" / "part.parquet", columns)
    ratings = read_ratings(tmp_path, columns="user=buyer,item=thing,rating=rating,time=4")
    assert as_tuples(ratings) == [(user, "7", *rest) for user, _, *rest in ROWS]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"user": ["3", None]}, "row 2: the user is missing"),
        ({"rating": [1.0, float("nan")]}, "row 2: the rating 'nan' is not a finite"),
        ({"item": [1.5, 2.0]}, "row 1: an id must be text or an integer, not 1.5"),
        ({"item": [1.0, 2.0**53]}, "row 2: .* too large to be exact"),
        ({"timestamp": [1, 9e9]}, "row 2: the time 2255"),
        ({"item": [[1], [2]]}, "the item column cannot be read"),
        ({"rating": ["good", "bad"]}, "row 1: the rating 'good'"),
        ({"score": [1, 2]}, "could each be the rating"),
    ],
)
def test_a_bad_column_is_named(changes, words, tmp_path):
    with pytest.raises(FoldinError, match=f"x.parquet: .*{words}"):
        read_ratings(written(tmp_path / "x.parquet", PLAIN | changes))


def test_folders_that_cannot_be_used(tmp_path):
    with pytest.raises(FoldinError, match="no ratings in it"):
        read_ratings(tmp_path)
    file = written(tmp_path / "x.parquet", PLAIN)
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(FoldinError, match=r"x\.parquet: this Parquet file cannot be read"):
        read_ratings(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(FoldinError, match="outdated files"):
        read_ratings(tmp_path)
