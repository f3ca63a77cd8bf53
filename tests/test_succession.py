"""From one snapshot to the next: the gate, rotation, rollback, pruning and triggers."""

import json

import numpy as np
import pytest

import foldin
from foldin import FoldinError, Ratings
from foldin.settings import Settings
from foldin.store import Store
from foldin.store.reviews import Comparison, Scores
from foldin.synthetic import synthetic_ratings
from foldin_batch import candidate, jobs
from foldin_batch.candidate import Request
from foldin_batch.gate import _compare, objection_to
from foldin_batch.triggers import Situation, decide
from tests.helpers import LATER, as_ratings, as_tuples, random_events, rmse, run_foldin

OLD, NEW = slice(0, 40_000), slice(40_000, 46_000)


@pytest.fixture(scope="module")
def many():
    return synthetic_ratings(users=600, items=400, count=50_000)


@pytest.fixture
def store(many, tmp_path):
    train(store := Store(tmp_path / "store"), many[OLD], rank=8, sweeps=6)
    return store


def train(store, ratings, request=Request(), keep=5, **model):
    settings = Settings(str(store.root), shards=4, keep_snapshots=keep, model=model)
    return jobs.train(settings, [ratings], lambda _: None, request)


def roll_back(store, to=None):
    return jobs.roll_back(Settings(str(store.root)), to)


def stored(store):
    return sorted(as_tuples(store.open().events()), key=str)


def shuffled(ratings):
    values = np.random.default_rng(0).permutation(ratings.values)
    return Ratings(ratings.users, ratings.items, values, ratings.times)


def test_more_of_the_same_is_promoted_with_the_held_out_ratings(store, many, monkeypatch):
    unseen, real = [], candidate.Gate.scores

    def spy(gate, fit):
        unseen.append(gate.held.size)
        return real(gate, fit)

    monkeypatch.setattr(candidate.Gate, "scores", spy)
    scores = train(store, many[NEW]).review.scores
    assert (scores.new.ratings, scores.old.ratings, unseen) == (1200, 2000, [3200])
    assert stored(store) == sorted(as_tuples(many[:46_000]), key=str)
    # Unseen in the trial, so no better than on other unseen ratings; then learned.
    model, later = foldin.load(store.root), many[46_000:]
    honest = rmse(model.predict(later.users, later.items), later)
    assert scores.new.candidate == pytest.approx(honest, rel=0.06)
    assert rmse(model.predict(many[NEW].users, many[NEW].items), many[NEW]) < 0.95 * honest


def test_shuffled_ratings_are_rejected_on_the_record_until_forced(store, many):
    before = stored(store)
    with pytest.raises(
        FoldinError, match=r"not promoted: its RMSE on 2,000 held-out older.*--force"
    ):
        train(store, shuffled(many[OLD]))
    assert (store.newest(), stored(store)) == (1, before)
    (rejection,) = store.journal.rejections(1)
    assert "held-out older ratings" in rejection.review.objection

    train(store, shuffled(many[OLD]), Request(force=True))
    listed = run_foldin("snapshots", "--store", store.root).stdout.splitlines()
    assert [line.split()[:2] for line in listed[1:]] == [
        ["1", "kept"],
        ["rejected", rejection.created],
        ["its", "RMSE"],
        ["2", "current"],
        ["forced,", "although"],
    ]


def test_no_ratings_are_rejected_even_if_forced(store, many):
    old = many[OLD]
    deletes = Ratings(old.users, old.items, old.values, [LATER] * len(old), [True] * len(old))
    with pytest.raises(FoldinError, match="not promoted: there are no ratings"):
        train(store, deletes, Request(force=True))
    assert (store.newest(), len(store.journal.rejections(1))) == (1, 1)


def test_a_model_that_is_worse_on_new_ratings_is_rejected(store, many):
    with pytest.raises(FoldinError, match="1,200 held-out new ratings"):
        train(store, many[NEW], Request(change_rank=True), rank=1)


def test_the_gate_allows_for_noise_and_for_users_whose_errors_go_together():
    random = np.random.default_rng(0)
    users = np.repeat(np.arange(10, dtype=np.int32), 500)
    serving = random.normal(0, 1, 5000) ** 2
    one_user_worse = _compare(serving, serving + (users == 3), users)
    all_worse = _compare(serving, serving + random.normal(0.1, 0.3, 5000), users)
    assert one_user_worse.candidate == pytest.approx(all_worse.candidate, abs=0.01)
    assert objection_to(Scores(new=one_user_worse), 1) is None
    assert objection_to(Scores(new=all_worse), 1)
    assert _compare(serving, serving + 1, users // 5) is None
    assert objection_to(Scores(new=Comparison(10**6, 1.0, 1.005, 1e-5)), 1) is None


def test_old_and_new_vectors_can_be_mixed(store, many, monkeypatch):
    def mixed_rmses(first, second):
        later = many[46_000:]
        users, items = (
            [
                snapshot.vectors[kind][[snapshot.sides[kind].ids.index(name) for name in ids]]
                for snapshot in (first, second)
            ]
            for kind, ids in (("user", later.users), ("item", later.items))
        )
        return [rmse((users[a] * items[b]).sum(1), later) for a, b in ((0, 0), (0, 1), (1, 0))]

    first = store.open()
    scores = train(store, many[NEW], seed=5).review.scores
    old, *mixes = mixed_rmses(first, second := store.open())
    assert max(mixes) < 1.01 * old
    assert max(scores.old_users_new_items, scores.new_users_old_items) < 1.01

    # The same training without the rotation: the same predictions, also after fold-in, but no mix.
    monkeypatch.setattr(candidate, "rotated", lambda fit, _: fit)
    other = Store(store.root.with_name("other"))
    other.promote(first, None, 4, None)
    train(other, many[NEW], seed=5)
    assert min(mixed_rmses(first, other.open())[1:]) > 1.05 * old
    later = many[46_000:]
    turned, unturned = (foldin.load(at.root) for at in (store, other))
    pairs = later.users, later.items
    np.testing.assert_allclose(turned.predict(*pairs), unturned.predict(*pairs), atol=1e-4)
    folded = (model.fold_in(later).predict(*pairs) for model in (turned, unturned))
    assert np.abs(np.subtract(*folded)).mean() < 0.01
    assert second.facts.ratings == 46_000


def test_a_change_of_rank_must_be_asked_for(store, many):
    with pytest.raises(FoldinError, match="--change-rank"):
        train(store, many[NEW], rank=12)
    assert train(store, many[NEW], Request(change_rank=True), rank=12).facts.recipe.rank == 12


def test_a_rollback_is_the_older_model_with_everything_since_folded_in(store, many):
    first = foldin.load(store.root)
    since = as_ratings(as_tuples(many[NEW]) + random_events(np.random.default_rng(0), 900))
    train(store, since, Request(force=True, change_rank=True), rank=3)
    ratings = stored(store)
    manifest = roll_back(store)
    assert (manifest.model, manifest.facts.recipe.rank, str(stored(store))) == (3, 8, str(ratings))
    pairs = [*many.users, *since.users, "?"], [*many.items, *since.items, "?"]
    np.testing.assert_allclose(
        foldin.load(store.root).predict(*pairs), first.fold_in(since).predict(*pairs), atol=1e-4
    )


def test_a_pause_outlasts_training_by_hand_and_rollbacks_go_further_back(store, many):
    with pytest.raises(FoldinError, match="no older model"):
        roll_back(store)
    for _ in range(2):
        train(store, many[NEW])
    assert [roll_back(store).review.factors_of for _ in range(2)] == [2, 1]
    assert store.journal.is_paused(train(store, many[NEW]))
    assert "is resumed" in run_foldin("resume", "--store", store.root).stdout
    assert not store.journal.is_paused(store.current())
    assert not store.journal.is_paused(train(store, many[NEW]))


def test_old_snapshots_and_leftovers_are_pruned_but_stay_in_the_history(store, many):
    dead, running = (store.root / "snapshots" / f"{model:08}-abc" for model in (2, 9))
    for folder in dead, running:
        folder.mkdir()
    for _ in range(3):
        train(store, many[NEW], keep=2)
    assert (dead.exists(), running.exists()) == (False, True)
    assert {path.parent.name[:8] for path in store.root.rglob("*.arrow")} == {
        "00000003",
        "00000004",
    }
    listed = run_foldin("snapshots", "--json", "--store", store.root).stdout.splitlines()
    assert [json.loads(line)["state"] for line in listed] == ["pruned", "pruned", "kept", "current"]
    with pytest.raises(FoldinError, match="model 2 has been pruned"):
        roll_back(store, 2)


@pytest.mark.parametrize(
    ("changes", "due", "why"),
    [
        ({}, False, "9.9% new ratings"),
        ({"new_events": 100}, True, "100 new events (10.0%)"),
        ({"ratings": 10**9, "new_events": 5_000_000}, True, "5,000,000 new events"),
        ({"age_hours": 24}, True, "24 hours old"),
        ({"age_hours": 99, "new_events": 0}, False, "0.0% new"),
        ({"drift": "errors rose"}, True, "drift: errors rose"),
        ({"drift": "errors rose", "idle_minutes": 9.9}, False, "cooling down"),
        ({"drift": "errors rose", "paused": True}, False, "foldin resume"),
        ({"ratings": None}, False, "a first snapshot needs 100"),
        ({"ratings": None, "new_events": 100}, True, "first snapshot"),
    ],
)
def test_when_a_retrain_is_due(changes, due, why):
    almost = Situation(1000, 99, age_hours=23.9, idle_minutes=10, drift=None, paused=False)
    decision = decide(Settings(), almost._replace(**changes))
    assert (decision.due, why in decision.why) == (due, True), decision
