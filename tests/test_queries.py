"""Lists, likenesses, intervals and explanations, and the offline commands."""

import csv

import numpy as np
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

import foldin
from benchmarks.intervals import coverage
from foldin import Ratings
from foldin.events import FOLD_IN_START
from foldin.fold.state import State
from foldin.fold.table import FoldedTable
from foldin.ids import Ids
from foldin.insight import Insight
from foldin.settings import Settings
from foldin.shelf import NOBODY, Catalogue, Shelf
from foldin.synthetic import synthetic_ratings
from foldin_batch import jobs
from tests.helpers import as_ratings, assert_one_line_error, random_events, run_foldin

USERS = [f"u{n}" for n in range(370, 440)]


@given(st.integers(0, 999), st.integers(0, 300), st.integers(0, 20), st.sampled_from([0.01, 1, 99]))
def test_the_search_equals_brute_force(seed, count, n, typical):
    random = np.random.default_rng(seed)
    vectors = (random.normal(size=(count, 7)) * random.lognormal(size=(count, 1))).astype(
        np.float32
    )
    users = random.normal(size=(5, 7)).astype(np.float32) * np.float32([[0], [0.1], [1], [1], [30]])
    vectors[:, -2] = users[:, -1] = 1
    rows, boosts = np.arange(count, dtype=np.int32), random.random(count, np.float32)
    changed, barred = (rows[random.random(count) < 0.2] for _ in range(2))
    main = Shelf.of(rows, vectors, boosts, typical)
    vectors[changed, :-2] *= -1
    catalogue = Catalogue(
        main, changed, Shelf.of(changed, vectors[changed], boosts[changed], typical)
    )
    found, scores = catalogue.best(users, len(barred) * np.arange(6), np.tile(barred, 5), n)
    for user, own, own_scores in zip(users, found, scores, strict=True):
        every = vectors @ user + boosts
        expected = np.sort(np.delete(every, barred))[::-1][:n]
        own = own[own != NOBODY]
        np.testing.assert_allclose(every[own], expected, rtol=1e-4, atol=1e-4)
        np.testing.assert_allclose(own_scores[: len(own)], expected, rtol=1e-4, atol=1e-4)
        assert len(set(own) - set(barred)) == len(own)


def test_every_way_to_a_list_agrees_after_fold_in(model):
    model = model.fold_in(as_ratings(random_events(np.random.default_rng(0), 2000)))
    for user, batched in zip(USERS, model.recommend_each(USERS), strict=True):
        whole = model.recommend(user, 999)
        names, scores = zip(*whole, strict=True)
        assert batched == model.recommend(user)
        assert [name for name, _ in batched] == list(names[:10])
        assert [score for _, score in batched] == pytest.approx(scores[:10], abs=1e-5)
        assert model.recommend(user, 9, exclude=[names[0], "?"]) == batched[1:]
        assert [
            name for name, _ in model.recommend(user, among=[*names[3:0:-1], names[1], "?"])
        ] == list(names[1:4])


def test_an_item_rated_like_another_is_similar_to_it(model, ratings):
    top = max(set(ratings.items), key=list(ratings.items).count)
    own = ratings[np.array([item == top for item in ratings.items])]
    model = model.fold_in(Ratings(own.users, ["twin"] * len(own), own.values))
    (name, cosine), *rest = model.similar_items("twin", 999)
    assert (name, cosine) == (top, pytest.approx(1, abs=0.01))
    assert ("twin" in dict(rest), model.similar_users("?")) == (False, [])


def insight_of(snapshot, items, values):
    events = Ratings(["a"] * len(items), items, values).stamped(FOLD_IN_START)
    table = FoldedTable(State.of(snapshot).apply("user", events)[0])
    return table, Insight(table, table.row("user", "a"))


def test_contributions_add_up_and_surprises_are_leave_one_out_errors(snapshot):
    items, values = (
        [f"i{n}" for n in range(20)] + ["new"],
        np.random.default_rng(0).integers(2, 5, 21),
    )
    table, insight = insight_of(snapshot, items, values)
    beyond = np.diff(table.predict(["?", "a"], ["i30", "i30"]))[0]
    assert insight.contributions(table.row("item", "i30")).sum() == pytest.approx(beyond, abs=0.01)
    surprises = dict(zip(table.ids("item", insight.items), insight.surprises(), strict=True))
    without, _ = insight_of(snapshot, items[1:], values[1:])
    assert surprises["i0"] == pytest.approx(values[0] - without.predict(["a"], ["i0"])[0], abs=0.05)


def test_intervals_hold_nine_in_ten_and_narrow_with_ratings(snapshot):
    assert 0.87 < coverage(synthetic_ratings(1000, 500, 80_000)) < 0.93
    widths = []
    for count in 1, 100:
        table, insight = insight_of(snapshot, [f"i{n}" for n in range(count)], [2.5] * count)
        _, low, high = insight.predict(table.rows("item", Ids.listed(["i200", "?"])))
        widths.append(high - low)
    assert (widths[1] < widths[0]).all()


def test_offline_commands(ratings, tmp_path):
    renamed = Ratings(
        ["=1+1" if user == "u1" else user for user in ratings.users], ratings.items, ratings.values
    )
    jobs.train(Settings(str(tmp_path / "store"), model={"rank": 4}), [renamed], id)
    model = foldin.load(tmp_path / "store")

    def run(*arguments):
        result = run_foldin(*arguments, cwd=tmp_path)
        assert result.returncode == 0, result.stderr
        return [line.split("\t") for line in result.stdout.splitlines()]

    known, unknown = run("predict", "u2", "i1", "?")
    assert float(known[1]) == pytest.approx(model.predict(["u2"], ["i1"])[0], abs=0.01)
    assert "unknown" in unknown[-1]
    assert [item for item, _ in run("recommend", "u2")] == [
        item for item, _ in model.recommend("u2")
    ]

    run("recommend", "-n", 2, "--out", "lists.csv")
    rows = list(csv.DictReader((tmp_path / "lists.csv").read_text().splitlines()))
    assert len(rows) == 2 * len(set(renamed.users))
    assert [row["item"] for row in rows if row["user"] == "'=1+1"] == [
        item for item, _ in model.recommend("=1+1", 2)
    ]

    run("export", "vectors.parquet")
    vectors = {
        row["id"]: row["vector"]
        for row in pyarrow.parquet.read_table(tmp_path / "vectors.parquet").to_pylist()
    }
    assert np.dot(vectors["=1+1"], vectors["i1"]) == pytest.approx(
        model.predict(["=1+1"], ["i1"])[0], abs=1e-5
    )
    assert_one_line_error(run_foldin("export", "no/such.csv", cwd=tmp_path), "cannot write")
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "lists.csv",
        "store",
        "vectors.parquet",
    ]
