import json
import re
from collections import Counter

import numpy as np
import pytest

from foldin import FoldinError, Ratings
from foldin.configuration import read_settings
from foldin.recipe import Recipe
from foldin_cli import options
from foldin_evaluate.experiments import EXPERIMENTS, convergence, replay, settled, sgd
from foldin_evaluate.experiments.ranking import Judge
from foldin_evaluate.study import Study, mean_rmse, rmse
from tests.helpers import as_ratings, as_tuples, assert_one_line_error, run_foldin, write_csv


@pytest.fixture(scope="module")
def study(ratings):
    return Study.of(ratings, Recipe(rank=4))


@pytest.fixture(scope="module")
def out(ratings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("evaluate")
    files = [
        write_csv(folder / name, ratings[n::2]) for n, name in enumerate(["<i>&.csv", "b.csv"])
    ]
    result = run_foldin("evaluate", *files, "--rank", 4, cwd=folder)
    assert result.returncode == 0, result.stderr
    assert "Table III" in result.stdout
    return folder / "evaluation"


def experiments(out):
    return json.loads((out / "results.json").read_text())["experiments"]


def test_fold_in_matches_retraining_and_beats_guessing(out):
    rows = {
        name: np.array(errors) for name, *errors in experiments(out)["fold-in"]["tables"][0]["rows"]
    }
    assert (
        rows["fold_in"] < np.minimum(rows["Random sampling"], rows["Random initialisation"])
    ).all()
    default = [1, 3]
    np.testing.assert_allclose(
        rows["fold_in"][default], rows["Learning from scratch"][default], rtol=0.01
    )


def test_the_page_is_self_contained_and_keeps_names_as_text(out):
    page, found = (out / "report.html").read_text(), experiments(out)
    assert list(found) == list(EXPERIMENTS)
    assert all(section["tables"] and name in options.EXPERIMENTS for name, section in found.items())
    plotted = [table for section in found.values() for table in section["tables"] if table["plot"]]
    assert page.count("<svg") == len(plotted) > 8
    assert not re.search(r'(src|href)="(?!#)|<script|<link|@import', page)
    assert "&lt;i&gt;&amp;.csv" in page


def test_the_advised_settings_can_be_pasted(out, tmp_path):
    found = experiments(out)
    (tmp_path / "foldin.toml").write_text(
        f"{found['replay']['setting']}\n{found['settled']['setting']}"
    )
    settings = read_settings(tmp_path / "foldin.toml")
    assert 0.01 <= settings.retrain_after <= 0.25
    assert "settled_after" in settings.model


@pytest.mark.parametrize("kind", ["user", "item"])
def test_the_protocol_hides_new_ids_from_training(study, kind):
    old, known, held = (Counter(getattr(part, f"{kind}s")) for part in study.arrivals(kind))
    everything = Counter(getattr(study.ratings, f"{kind}s"))
    assert old + known + held == Counter({name: n for name, n in everything.items() if n >= 20})
    assert not old.keys() & known.keys()
    assert (set(known.values()), len(known)) == ({10}, (len(old) + len(known)) // 5)


def test_a_pair_rated_twice_counts_once_as_its_last_rating(ratings):
    again = as_ratings(
        [(user, item, 1, time + 1) for user, item, _, time in as_tuples(ratings[:500])]
    )
    studied = Study.of(Ratings.joined([again, ratings]), Recipe()).ratings
    assert as_tuples(studied) == as_tuples(again) + as_tuples(ratings[500:])


def test_replay_predicts_each_rating_before_learning_it(study):
    ordered = study.in_time_order()[:3000]
    model = study.train(ordered[:2000])
    predicted = replay.replay(model, ordered[2000:], 100)
    ordered.values = np.append(ordered.values[:2500], np.full(500, np.float32(1)))
    altered = replay.replay(model, ordered[2000:], 100)
    np.testing.assert_array_equal(altered[:600], predicted[:600])
    assert altered[600:].mean() < predicted[600:].mean()


def test_a_retrain_is_due_by_growth_since_the_last():
    assert replay.retrains_among(range(2000, 3000, 100), retrain_after=0.2) == [2400, 2900]


def test_settling_is_not_advised_for_counts_that_no_item_has():
    users, items = np.divmod(np.arange(20_000), 10)
    noise = Ratings(users, items, np.random.default_rng(0).integers(1, 6, len(users)))
    section = settled.run(Study.of(noise, Recipe(rank=2)), print)
    assert section.setting.endswith("settled_after = 720")  # each item has about 1,300 in training


def test_errors_per_id_and_overall():
    actual = Ratings(["a", "a", "a", "b"], [1, 2, 3, 4], [0, 0, 0, 0])
    assert mean_rmse(np.array([1, 1, 1, 3]), actual, "user") == 2
    assert rmse(np.array([1, 1, 1, 3]), actual) == pytest.approx(3**0.5)


def test_list_quality_on_a_worked_example():
    judge = Judge(Ratings(["a", "b", "b"], ["x", "x", "y"], [1] * 3), {"a": {"y", "z"}})
    assert judge.most_rated()("a") == ["y"]
    ndcg, recall, coverage = judge.quality(lambda _: ["x", "y"])
    assert (ndcg, recall, coverage) == (pytest.approx(0.6309 / 1.6309, abs=1e-4), 0.5, 1)


def test_one_sided_sgd_descends_to_the_least_squares_solution():
    random = np.random.default_rng(0)
    items, values = random.normal(0, 1, (10, 3)).astype(np.float32), random.random(10, np.float32)
    user, moved = np.zeros((1, 3), np.float32), items.copy()
    pairs = np.zeros(10, np.int32), np.arange(10, dtype=np.int32), values
    sgd.descend(user, moved, pairs, 2.0, (0.001, 0.0), 5000)
    exact = np.linalg.solve(items.T @ items + 2 * np.eye(3), items.T @ values)
    np.testing.assert_allclose(user[0], exact, atol=2e-3)
    np.testing.assert_array_equal(moved, items)


def test_the_cost_falls_until_the_tolerance_stops_it(study):
    costs, _ = convergence.until_level(study, np.arange(len(study.ratings)) % 10 > 0, 3.0)
    falls = -np.diff(costs) / costs[:-1]
    assert 0 < falls[-1] < 1e-3 <= falls[:-1].min()


def test_experiments_that_the_data_cannot_support_say_so():
    sparse = Study.of(
        Ratings(range(1200), np.arange(1200) // 2, np.arange(1200) % 5), Recipe(rank=2)
    )
    not_run = {name for name, run in EXPERIMENTS.items() if "Not run" in run(sparse, print).finding}
    assert not_run == {"fold-in", "replay", "ranking", "time", "sgd"}
    with pytest.raises(FoldinError, match="at least 1,000"):
        Study.of(sparse.ratings[:999], Recipe())
    assert_one_line_error(run_foldin("evaluate", "any.csv", "-e", "figure-9"), "there are fold-in")
