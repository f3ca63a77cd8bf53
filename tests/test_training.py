import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse

import foldin
from benchmarks.awkward import AWKWARD, biases_alone
from foldin import FoldinError, Ratings
from foldin.als.matrix import halves
from foldin.als.sweeps import start, sweep
from foldin.parts import LOCAL
from foldin.recipe import Recipe
from foldin.solver.problem import Units
from foldin.synthetic import synthetic_ratings
from tests.helpers import as_ratings, as_tuples, predict_all, rmse


def planted(noise, seed=0):
    """Rank 3 plus a constant, 30% observed; and the unobserved rest, without noise."""
    random = np.random.default_rng(seed)
    truth = 3 + random.normal(0, 0.6, (300, 3)) @ random.normal(0, 0.6, (3, 200))
    seen = random.random(truth.shape) < 0.3
    known = Ratings(*np.nonzero(seen), truth[seen] + random.normal(0, noise, seen.sum()))
    return known, Ratings(*np.nonzero(~seen), truth[~seen])


@pytest.mark.parametrize(("noise", "bound"), [(0, 0.02), (0.3, 0.11)])
def test_recovers_a_planted_matrix_at_a_generous_rank(noise, bound):
    known, rest = planted(noise)
    assert rmse(foldin.train(known, rank=16).predict(rest.users, rest.items), rest) < bound


def test_plain_model_recovers_it_too():
    known, rest = planted(0)
    model = foldin.train(known, rank=4, sweeps=30, plain=True, regularization=0.01)
    assert rmse(model.predict(rest.users, rest.items), rest) < 0.02


def test_learned_noise_is_the_expected_squared_error(ratings):
    users, items = ratings.users.codes, ratings.items.codes
    matrix = scipy.sparse.csr_array((ratings.values, (users, items)))
    both = halves(LOCAL.holding(matrix), np.bincount(items), 5)
    fit = start(*both, Recipe(rank=5), Units(3.4, 1.1, biased=True))
    fit = sweep(sweep(fit, *both), *both)

    p, q = fit.users.means[users], fit.items.means[items]
    var_p, var_q = fit.users.variances[users], fit.items.variances[items]
    residuals = (fit.predict(users, items) - ratings.values) / 1.1
    doubt = (p**2 * var_q + q**2 * var_p + var_p * var_q)[:, :-1].sum(axis=1)
    expected = np.mean(residuals**2 + doubt + var_p[:, -1] + var_q[:, -1])
    assert fit.noise == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("factor", "shift"), [(20, 0), (0.001, 0), (4, -12), (1, 1000)])
def test_the_rating_scale_makes_no_difference(ratings, model, factor, shift):
    moved = Ratings(ratings.users, ratings.items, ratings.values * factor + shift, ratings.times)
    predicted = foldin.train(moved, rank=8, sweeps=6).predict(ratings.users, ratings.items)
    expected = model.predict(ratings.users, ratings.items)
    np.testing.assert_allclose((predicted - shift) / factor, expected, atol=2e-3)


def test_the_order_of_rows_makes_no_difference(ratings, model):
    shuffled = ratings[np.random.default_rng(0).permutation(len(ratings))]
    predicted = foldin.train(shuffled, rank=8, sweeps=6).predict(ratings.users, ratings.items)
    np.testing.assert_array_equal(predicted, model.predict(ratings.users, ratings.items))


def test_stopping_by_itself_is_as_good_as_a_fixed_number():
    everything = synthetic_ratings(1000, 500, 60_000)
    known, held = everything[:50_000], everything[50_000:]
    errors = {
        sweeps: rmse(foldin.train(known, 16, sweeps).predict(held.users, held.items), held)
        for sweeps in (None, 1, 10, 30)
    }
    assert errors[None] < min(errors[1], 1.003 * min(errors[10], errors[30]))


def test_a_window_trains_on_recent_ratings_and_folds_in_those_who_have_none(ratings):
    recent = ratings[8000:]
    days = (recent.times[-1] - recent.times[0]) / 86_400_000
    old = [("gone", f"i{n}", 0.5, 0) for n in range(50)] + [
        (f"u{n}", "old", 5, 0) for n in range(50)
    ]
    upside_down = [(u, i, 5.5 - value, time) for u, i, value, time in as_tuples(ratings[:8000])]
    everything = as_ratings(old + upside_down + as_tuples(recent))
    windowed = foldin.train(everything, 8, 20, window_days=days)
    pairs = recent.users, recent.items
    alone = foldin.train(recent, 8, 20).predict(*pairs)
    assert np.abs(windowed.predict(*pairs) - alone).mean() < 0.03
    assert windowed.predict(["gone"], ["?"])[0] < 1.5
    assert windowed.predict(["?"], ["old"])[0] > 4.5
    assert "i0" not in dict(windowed.recommend("gone", 999))
    with pytest.raises(FoldinError, match="needs ratings with times"):
        foldin.train(Ratings([1], [1], [1]), window_days=1)


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_ratings_do_no_worse_than_biases_alone(ratings, case):
    ours, baseline = [], []
    for seed in range(30 if case in ("20 ratings", "one item") else 1):
        known, held = AWKWARD[case](ratings[:12_000], ratings[12_000:], np.random.default_rng(seed))
        ours.append(rmse(foldin.train(known).predict(held.users, held.items), held))
        baseline.append(rmse(biases_alone(known, held), held))
    assert np.mean(ours) <= np.mean(baseline) * 1.003 + 1e-6


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(
    "rows",
    [
        [("a", "x", 4, 1)],
        [(user, item, 3, 1) for user in "abc" for item in "xyz"],
        [(user, "x", user % 5, 1) for user in range(30)],
        [("a", "x", 4, 1), ("b", "y", None, 1)],
    ],
)
def test_degenerate_ratings_give_finite_predictions(rows, plain):
    model = foldin.train(as_ratings(rows), plain=plain)
    assert np.isfinite(predict_all(model, ["a", "b", "?"], ["x", "y", "?"])).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rank": 0}, "rank"),
        ({"rank": 257}, "rank"),
        ({"sweeps": 0}, "sweeps"),
        ({"regularization": 1}, "plain"),
        ({"plain": True, "regularization": 0}, "regularization"),
        ({"scale": (5, 1)}, "scale"),
        ({"scale": (1, 4)}, "outside 1 to 4"),
    ],
)
def test_bad_settings_are_refused(ratings, options, words):
    with pytest.raises(FoldinError, match=words):
        foldin.train(ratings, **options)


def test_a_wild_rating_is_refused_unless_the_scale_allows_it(ratings):
    wild = Ratings.joined([ratings, Ratings(["a"], ["x"], [500])])
    with pytest.raises(FoldinError, match="500 is outside"):
        foldin.train(wild)
    assert foldin.train(wild, 2, 1, scale=(0, 500)).rating_range == (0, 500)


def test_no_ratings_are_refused():
    for empty in Ratings([], [], []), as_ratings([("a", "x", None, 1)]):
        with pytest.raises(FoldinError, match="no ratings"):
            foldin.train(empty)


def test_the_library_needs_neither_kafka_nor_spark():
    code = """import sys, foldin
foldin.train(foldin.Ratings([1], [1], [1])).recommend(1)
sys.exit(bool({"confluent_kafka", "pyspark"} & set(sys.modules)))"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
