import subprocess
import sys
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

from foldin import FoldinError, Ratings
from foldin.times import NO_TIME
from tests.helpers import as_tuples

COLUMNS = {
    "Date": [datetime(2017, 7, 14, 2, 40), None],
    "note": [[1], [2]],
    "stars": [4.5, 0.0],
    "movieId": [7.0, 2.0**40],
    "user_id": ["007", "Zoë"],
}
ROWS = [("007", "7", 4.5, 1_500_000_000), ("Zoë", str(2**40), 0, NO_TIME // 1000)]
TABLES = {
    "dict": dict,
    "arrow": pa.table,
    "batch": pa.record_batch,
    "pandas": pd.DataFrame,
    "pandas, nullable": lambda columns: pd.DataFrame(columns, [5, 3]).convert_dtypes(),
    "pandas, categories": lambda columns: pd.DataFrame(columns).astype({"user_id": "category"}),
    "polars": pl.DataFrame,
    "polars, categories": lambda columns: pl.DataFrame(columns).cast({"user_id": pl.Categorical}),
}


@pytest.mark.parametrize("kind", TABLES)
def test_tables_give_the_same_ratings(kind):
    assert as_tuples(Ratings.from_table(TABLES[kind](COLUMNS))) == ROWS


def test_columns_can_be_named_and_may_mix_types():
    table = pd.DataFrame({0: [2**70, "b", 3.0], "item": [1, 2, 3], "mark": [1, "2,5", 3.5]})
    ratings = Ratings.from_table(table, {"user": 1, "rating": "mark"})
    assert (ratings.users, ratings.values.tolist()) == ([str(2**70), "b", "3"], [1, 2.5, 3.5])


def test_the_callers_table_is_not_changed():
    values = np.array([4, 5], np.float32)
    table = {"user": [1, 2], "item": [1, 1], "rating": values, "op": [None, "delete"]}
    assert (Ratings.from_table(table).deleted.tolist(), values.tolist()) == ([0, 1], [4, 5])


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (pd.DataFrame(COLUMNS | {"movieId": [1, None]}), "row 1: the item is missing"),
        (pl.DataFrame(COLUMNS | {"stars": [None, 1]}), "row 0: the rating is missing"),
        (COLUMNS | {"movieId": np.array([1, 2**24], np.float32)}, "row 1: .* too large"),
        (COLUMNS | {"user_id": "ab"}, "expected a column"),
        (COLUMNS | {"stars": [1]}, "differ in length"),
        (pd.DataFrame(COLUMNS).drop(columns="stars"), "no rating column"),
        (pd.DataFrame(COLUMNS)[:0], "no ratings"),
        (pl.LazyFrame(COLUMNS), "not LazyFrame"),
    ],
)
def test_bad_tables_are_refused(table, words):
    with pytest.raises(FoldinError, match=words):
        Ratings.from_table(table)


def test_no_table_library_is_needed(tmp_path):
    for name in ("pandas", "polars"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    code = "import foldin; print(foldin.Ratings.from_table(dict(user=[1], item=[2], rating=[3])))"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path)
    assert printed == "<1 ratings by 1 users of 1 items>\n"


@pytest.mark.parametrize("layout", ["coo", "csr", "csc"])
def test_a_sparse_matrix_gives_its_stored_entries(layout):
    matrix = scipy.sparse.coo_array(([4.5, 0], ([0, 1], [1, 2])), (2, 3)).asformat(layout)
    by_position, named = Ratings.from_sparse(matrix), Ratings.from_sparse(matrix, items=[*"xyz"])
    assert [row[:3] for row in as_tuples(by_position)] == [("0", "1", 4.5), ("1", "2", 0)]
    assert named.items == ["y", "z"]
    with pytest.raises(FoldinError, match="1 ids for a side of 2"):
        Ratings.from_sparse(matrix, users=["a"])
