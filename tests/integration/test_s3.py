"""The store and rating files in a bucket, and racing promotions on each backend."""

import os
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

import foldin
from foldin import FoldinError
from foldin.settings import Settings
from foldin.store import Store, files
from foldin_batch import jobs
from foldin_cli.broker.server import free_port
from tests.helpers import LATER, as_tuples, assert_one_line_error, run_foldin, write_csv
from tests.integration import s3
from tests.reference import expected_table


@pytest.fixture(params=["folder", "bucket"])
def store(request, tmp_path):
    return Store(request.getfixturevalue("bucket") if request.param == "bucket" else tmp_path)


def test_of_two_racing_promotions_one_wins_every_time(store, snapshot, monkeypatch):
    together, claim = Barrier(2), Store._claim

    def claim_together(*arguments):
        together.wait(30)
        claim(*arguments)

    monkeypatch.setattr(Store, "_claim", claim_together)
    with ThreadPoolExecutor(2) as pool:
        for model in range(1, 11):
            parent = store.current()
            racers = [pool.submit(store.promote, snapshot, parent, 1, None) for _ in range(2)]
            errors = [str(racer.exception()) for racer in racers if racer.exception()]
            assert errors == [f"another writer made model {model} first: run again"]
            assert [racer.result() for racer in racers if not racer.exception()] == [
                store.current()
            ]
    store.prune(1)
    assert len(list(store.root.glob("snapshots/*/users.arrow"))) == 10
    assert store.open().facts == snapshot.facts


def test_a_promotion_whose_reply_was_lost_stands(store, snapshot, monkeypatch):
    create = files.create
    monkeypatch.setattr(
        files, "create", lambda *arguments: create(*arguments) or create(*arguments)
    )
    assert store.promote(snapshot, None, 2, None) == store.current()
    assert store.open().facts == snapshot.facts


def test_a_server_that_ignores_conditions_is_refused(bucket, snapshot, monkeypatch):
    monkeypatch.setattr(files, "create", files.write)
    with pytest.raises(FoldinError, match="ignores If-None-Match"):
        Store(bucket).promote(snapshot, None, 2, None)
    assert Store(bucket).newest() == 0


def test_train_prune_and_roll_back_in_a_bucket(bucket, ratings, model, tmp_path):
    file, store = bucket / "my ratings.csv", Store(bucket / "store")
    file.write_bytes(write_csv(tmp_path / "ratings.csv", ratings).read_bytes())
    settings = Settings(str(store.root), keep_snapshots=2, model={"rank": 8, "sweeps": 6})
    jobs.train(settings, [str(file)], id)
    pairs = ratings.users, ratings.items
    np.testing.assert_array_equal(
        foldin.load(settings.store).predict(*pairs), model.predict(*pairs)
    )
    for _ in range(2):
        jobs.train(settings, [str(file)], id)
    assert {path.parent.name[:8] for path in bucket.rglob("*.arrow")} == {"00000002", "00000003"}
    assert store.is_pruned(store.manifest(1))
    assert store.journal.is_paused(jobs.roll_back(settings, None))
    store.journal.resume(4)
    assert not store.journal.is_paused(store.current())
    assert sorted(as_tuples(store.open().events())) == sorted(as_tuples(ratings))


def test_a_worker_follows_a_store_in_a_bucket(empty, bucket, snapshot):
    empty.store = Store(bucket)
    empty.options[-1] = bucket
    empty.store.promote(snapshot, None, 4, None)
    empty.start()
    empty.send(events := [("a", "i1", 5, LATER)])
    empty.wait_for_table(expected_table(snapshot, events), model=1)
    empty.run("retrain")
    empty.wait_for_table(expected_table(empty.store.open(), []), model=2)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "signature"),
        (s3.variables(free_port()) | {"AWS_MAX_ATTEMPTS": "1"}, "Could not connect"),
    ],
)
def test_a_store_that_cannot_be_reached_is_not_taken_for_an_empty_one(bucket, changes, words):
    result = run_foldin("snapshots", "--store", bucket, env=os.environ | changes)
    assert_one_line_error(result, "cannot read the store s3://", words)
