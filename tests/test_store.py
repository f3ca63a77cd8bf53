import json
import mmap
import resource
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import foldin
from foldin import FoldinError, Ratings
from foldin.settings import Settings
from foldin.sharding import shards_of
from foldin.store import LogPosition, Store
from foldin_batch import jobs
from tests.helpers import as_ratings, as_tuples, random_events


@pytest.fixture
def store(snapshot, tmp_path):
    store = Store(tmp_path / "store")
    store.promote(snapshot, None, 4, None)
    return store


def test_a_loaded_model_predicts_and_folds_in_as_the_trained_one(store, model, ratings):
    events = as_ratings(random_events(np.random.default_rng(0), 500))
    loaded = foldin.load(store.root.as_uri())
    for ours, theirs in (loaded, model), (loaded.fold_in(events), model.fold_in(events)):
        for pairs in (ratings.users, ratings.items), (events.users, events.items):
            np.testing.assert_array_equal(ours.predict(*pairs), theirs.predict(*pairs))


def test_every_rating_is_kept_with_its_stamp(tmp_path, ratings):
    jobs.train(Settings(str(tmp_path), model={"rank": 2, "sweeps": 1}), [ratings], id)
    events = Store(tmp_path).open().events()
    assert as_tuples(events.take(np.argsort(events.origins))) == as_tuples(ratings)


def test_only_the_ratings_of_the_shards_asked_for_are_read(store, ratings):
    events = store.open(shards=[3, 1]).events()
    assert len(events) == np.isin(shards_of(ratings.users, 4), [1, 3]).sum()
    assert set(shards_of(events.users, 4)) == {1, 3}


@pytest.mark.parametrize("name", ["manifest.json", "users.arrow", "item-ratings-002-00000.arrow"])
@pytest.mark.parametrize("damage", ["truncated", "altered", "missing"])
def test_a_damaged_file_is_named(store, name, damage):
    path = store.root / store.current().folder / name
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data if damage == "altered" else path.read_bytes()[:-9])
    if damage == "missing":
        path.unlink()
    with pytest.raises(FoldinError, match=name):
        foldin.load(store.root)


def test_mapped_ratings_outlast_damage_to_the_store(store, ratings):
    snapshot = store.open(mapped=True)
    for path in (store.root / store.current().folder).iterdir():
        path.write_bytes(b"")
    assert isinstance(snapshot.sides["user"].history.times.base.obj, mmap.mmap)
    assert sorted(as_tuples(snapshot.events())) == sorted(as_tuples(ratings))


def test_ratings_stay_in_memory_once_the_scratch_disk_is_full(store, ratings):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        snapshot = store.open(mapped=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert snapshot.sides["user"].history.times.base is None
    assert sorted(as_tuples(snapshot.events())) == sorted(as_tuples(ratings))


def test_of_racing_writers_one_wins_and_the_others_leave_nothing(store, snapshot):
    parent = store.current()
    with ThreadPoolExecutor(4) as pool:
        racers = [pool.submit(store.promote, snapshot, parent, 4, None) for _ in range(4)]
    errors = [str(racer.exception()) for racer in racers if racer.exception()]
    assert errors == ["another writer made model 2 first: run again"] * 3
    assert len(list((store.root / "snapshots").iterdir())) == store.newest() == 2
    assert store.open().facts == snapshot.facts


def test_a_write_that_fails_half_way_promotes_nothing(store, snapshot, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(FoldinError, match="No space left"):
        store.promote(snapshot, store.current(), 4, None)
    assert len(list((store.root / "snapshots").iterdir())) == store.newest() == 1


def test_a_later_format_is_refused(store):
    record = store.root / "models" / "00000001.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format": 99}))
    with pytest.raises(FoldinError, match="format 99: upgrade"):
        store.open()


def test_stores_that_cannot_be_used(tmp_path):
    with pytest.raises(FoldinError, match="no snapshot"):
        foldin.load(tmp_path / "nothing")
    with pytest.raises(FoldinError, match="not ftp://"):
        foldin.load("ftp://localhost/models")


def test_training_again_merges_by_stamp_and_keeps_the_place_in_the_log(store, snapshot, ratings):
    position = LogPosition("some log", [5, 6, 7, 8])
    store.promote(snapshot, store.current(), 4, position)
    (user, item, _, time), (*stale, _, stale_time) = as_tuples(ratings[-2:])
    files = [as_ratings([(user, item, 0.75, time), (*stale, 0.75, stale_time - 1)])]
    files += [Ratings(["x", "y"], ["i1", "i1"], [1, 1]), Ratings(["y"], ["i1"], [2])]
    manifest = jobs.train(Settings(str(store.root)), files, lambda _: None)

    assert (manifest.model, manifest.log, manifest.facts.recipe.rank) == (3, position, 8)
    expected = {(u, i): value for u, i, value, _ in as_tuples(ratings)}
    expected |= {(user, item): 0.75, ("x", "i1"): 1, ("y", "i1"): 2}
    assert {(u, i): value for u, i, value, _ in as_tuples(store.open().events())} == expected


def test_a_file_on_another_scale_than_the_store_is_refused(store):
    with pytest.raises(FoldinError, match="20 is outside"):
        jobs.train(Settings(str(store.root)), [Ratings([1, 2], [1, 1], [80, 20])], print)
    assert store.newest() == 1
