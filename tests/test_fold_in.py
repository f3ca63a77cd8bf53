"""Fold-in through `Model`."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import foldin
from foldin import FoldinError, Ratings
from tests.helpers import LATER, as_ratings, as_tuples, predict_all

USERS, ITEMS = [f"u{n}" for n in range(0, 400, 9)], [f"i{n}" for n in range(0, 300, 7)]


def test_a_copy_of_an_item_predicts_nearly_alike(ratings, model):
    item = Counter(ratings.items).most_common(10)[-1][0]
    copied = [(user, "copy", value, LATER) for user, i, value, _ in as_tuples(ratings) if i == item]
    original, copy, average = predict_all(
        model.fold_in(as_ratings(copied)), USERS, [item, "copy", "?"]
    ).T
    assert np.abs(copy - original).max() < 0.02
    assert np.abs(average - original).max() > 0.3


def test_the_same_ratings_under_two_new_ids_predict_the_same(model):
    events = [(user, f"i{n}", 1 + n % 5, LATER) for user in ("a", "b") for n in range(12)]
    a, b, average = predict_all(model.fold_in(as_ratings(events)), ["a", "b", "?"], ITEMS)
    np.testing.assert_array_equal(a, b)
    assert np.abs(a - average).max() > 0.1


def test_one_rating_at_rank_50_with_no_regularization_is_refused_or_finite(ratings):
    with pytest.raises(FoldinError, match="regularization"):
        foldin.train(ratings, rank=50, plain=True, regularization=0)
    model = foldin.train(ratings, 50, 3, plain=True, regularization=1e-6, settled_after=1)
    model = model.fold_in(Ratings(["new"], ["i1"], [4]))
    assert np.isfinite([score for _, score in model.recommend("new", 300)]).all()
    assert model.predict(["new"], ["i1"])[0] == pytest.approx(4, abs=0.01)


def test_ten_thousand_flips_leave_what_the_last_rating_alone_would(model):
    flips = as_ratings([("flipper", "flipped", 1 + 4 * (n % 2), LATER + n) for n in range(10_000)])
    flipped = model
    for start in range(0, len(flips), 7):
        flipped = flipped.fold_in(flips[start : start + 7])
    users, items = ["flipper", *USERS], ["flipped", *ITEMS]
    once = predict_all(model.fold_in(flips[-1:]), users, items)
    np.testing.assert_array_equal(predict_all(flipped, users, items), once)
    assert once[0, 0] > model.predict(["flipper"], ["flipped"])[0]


def test_unknown_ids_get_finite_fallbacks(model):
    predicted = model.predict(["nobody", "u1", "nobody"], ["i1", "nothing", "nothing"])
    assert ((predicted > 1) & (predicted < 5)).all()
    assert len(set(predicted)) == 3
    assert len(model.recommend("nobody")) == 10


def test_top_ten_of_five_items_with_four_rated_is_one_item():
    events = [(user, item, 1 + (user + item) % 5, 1) for user in range(4) for item in range(5)]
    model = foldin.train(as_ratings(events[:-1]))
    assert [item for item, _ in model.recommend(3, n=10)] == ["4"]
    assert model.fold_in(as_ratings(events[-1:])).recommend(3) == []


def test_recommendations_follow_ratings_deletes_and_new_items(model):
    scores = [score for _, score in model.recommend("a", 300)]
    assert scores == sorted(scores, reverse=True)
    rated = model.fold_in(as_ratings([("a", "i1", 5, LATER), ("b", "brand new", 5, LATER)]))
    assert {"i1", "brand new"} & dict(rated.recommend("a", 999)).keys() == {"brand new"}
    undone = rated.fold_in(as_ratings([("a", "i1", None, LATER), ("b", "brand new", None, LATER)]))
    assert {"i1", "brand new"} & dict(undone.recommend("a", 999)).keys() == {"i1"}


def test_a_model_never_changes_and_can_be_forked_from_threads(model):
    parent = model.fold_in(as_ratings([("a", "i1", 5, LATER)]))
    before = predict_all(parent, ["a", "new 0"], ITEMS), parent.recommend("a", 999)

    def fork(n):
        events = [("a", f"item {n}", 1, LATER), (f"new {n}", f"i{n}", 5, LATER)]
        return predict_all(parent.fold_in(as_ratings(events)), ["a", f"new {n}"], ITEMS)

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(fork, range(40)))
    np.testing.assert_array_equal(together, [fork(n) for n in range(40)])
    np.testing.assert_array_equal(predict_all(parent, ["a", "new 0"], ITEMS), before[0])
    assert parent.recommend("a", 999) == before[1]


def test_rows_without_a_time_count_as_now_and_the_later_one_wins(ratings, model):
    user, item = ratings.users[0], ratings.items[0]
    twice = model.fold_in(Ratings([user], [item], [0.5])).fold_in(Ratings([user], [item], [1.5]))
    once = model.fold_in(Ratings([user], [item], [1.5]))
    older = once.fold_in(Ratings([user], [item], [5], [LATER]))
    assert len({m.predict([user], [item])[0] for m in (twice, once, older)}) == 1
    assert once.predict([user], [item]) != model.predict([user], [item])


def test_a_spell_of_low_ratings_lowers_predictions_unless_recency_is_off(ratings, model):
    values = [5] * 40 + [1] * 40
    rising, falling = (
        Ratings(["a"] * 80, [f"i{n}" for n in range(80)], values, LATER + way * np.arange(80))
        for way in (-1, 1)
    )
    up, down = (model.fold_in(spell).predict(["a"], ["i99"])[0] for spell in (rising, falling))
    assert up > down + 1
    steady = foldin.train(ratings, rank=8, sweeps=6, recency=False)
    long_ago = Ratings(falling.users, falling.items, values, range(80))
    assert model.fold_in(long_ago).recommend("a") == steady.fold_in(long_ago).recommend("a")
    up, down = (steady.fold_in(spell).predict(["a"], ["i99"])[0] for spell in (rising, falling))
    assert up == down


def test_ratings_without_times_predict_alike_in_any_order(model):
    untimed = Ratings(["u1"] * 60, [f"i{n}" for n in range(60)], [5] * 30 + [1] * 30)
    forwards = model.fold_in(untimed[:30]).fold_in(untimed[30:])
    backwards = model.fold_in(untimed[30:]).fold_in(untimed[:30])
    np.testing.assert_array_equal(*(predict_all(m, ["u1"], ITEMS) for m in (forwards, backwards)))


def test_popularity_trades_known_items_for_discovery(ratings, model):
    counts = Counter(ratings.items)
    lists = {p: [model.recommend(user, popularity=p) for user in USERS] for p in (0, None, 3)}
    fame = [np.mean([counts[item] for top in tops for item, _ in top]) for tops in lists.values()]
    assert fame[0] < fame[1] < fame[2]
    items, scores = zip(*lists[0][0], strict=True)
    np.testing.assert_allclose(np.clip(scores, 0.5, 5), model.predict(USERS[:1] * 10, items), 1e-5)


def test_a_rating_that_the_stream_would_refuse_is_refused(model):
    with pytest.raises(FoldinError, match="99 is outside"):
        model.fold_in(Ratings(["a"], ["i1"], [99]))


def test_empty_inputs(model):
    assert model.fold_in(Ratings([], [], [])).recommend("u1") == model.recommend("u1")
    assert model.predict([], []).shape == (0,)
    assert model.recommend("u1", 0) == []


@pytest.mark.parametrize(
    ("users", "items"), [("u1", "i1"), (["u1"], ["i1", "i2"]), ([None], ["i1"])]
)
def test_predict_refuses_what_is_not_pairs(model, users, items):
    with pytest.raises(FoldinError):
        model.predict(users, items)
