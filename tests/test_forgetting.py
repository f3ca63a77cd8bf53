"""Forgetting a user: in a model, on shards that change hands, and in snapshots."""

from functools import partial

import numpy as np
import pytest

from foldin import Model
from foldin.events import FOLD_IN_START, Events
from foldin.fold.state import State
from foldin.parts import LocalEngine
from foldin.settings import Settings
from foldin.sharding import shards_of
from foldin.store import Store
from foldin.wire import log
from foldin_batch import jobs, sources
from foldin_batch.candidate import Request
from foldin_stream.shards import Ahead, Committed, Shards
from tests.helpers import LATER, FakeRecord, as_ratings, as_tuples, predict_all, random_events
from tests.reference import expected_table, with_forgets

SHARDS = 3


@pytest.fixture(scope="module")
def manifest(snapshot, tmp_path_factory):
    return Store(tmp_path_factory.mktemp("store")).promote(snapshot, None, SHARDS, None)


def test_a_model_forgets_as_it_deletes_whatever_the_order(snapshot):
    events, forgets = (
        random_events(np.random.default_rng(0), 600),
        {"u390": LATER + 300, "u1": LATER},
    )
    model, ratings = Model(State.of(snapshot)), as_ratings(events)
    deleting = model.fold_in(as_ratings(with_forgets(snapshot, events, forgets)))
    before, after = model, model.fold_in(ratings)
    for user, time in forgets.items():
        before, after = before.forget([user], time), after.forget([user], time)
    pairs = ["u1", "u390", "u391", "nobody"], [f"i{n}" for n in range(330)]
    expected = predict_all(deleting, *pairs)
    assert (expected[0] == expected[-1]).all()
    for forgetting in before.fold_in(ratings), after:
        np.testing.assert_allclose(predict_all(forgetting, *pairs), expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(40))
def test_shards_publish_the_same_however_they_are_read_and_handed_over(snapshot, manifest, seed):
    random = np.random.default_rng(seed)
    events = [(f"u{398 + n % 4}", *rest) for n, (_, *rest) in enumerate(random_events(random, 24))]
    forgets = {user: LATER + int(random.integers(24)) for user in ("u398", "u401")}
    batches = [as_ratings(events[at : at + 4]).stamped(FOLD_IN_START) for at in range(0, 24, 4)]
    batches += [Events.forgetting({user: time * 1000}) for user, time in forgets.items()]
    entries = [[] for _ in range(SHARDS)]
    for at in random.permutation(len(batches)):
        for shard, data in log.pack(batches[at], SHARDS):
            entries[shard].append(log.unpack(FakeRecord(data, shard, len(entries[shard]))))

    commits, table = dict.fromkeys(range(SHARDS), Committed(0, None)), {}
    while any(
        offset < len(entries[at]) or not (checkpoint and checkpoint.complete)
        for at, (offset, checkpoint) in commits.items()
    ):
        owned = random.choice(SHARDS, random.integers(1, SHARDS + 1), replace=False).tolist()
        shards = Shards(manifest, State.of(snapshot), {at: commits[at] for at in owned}, "")
        for shard in random.choice(owned, 8).tolist():
            batch = entries[shard][shards.positions[shard] :][: random.integers(1, 6)]
            early = int(random.integers(len(batch) + 1))
            ahead = Ahead(early, (shards.locate(batch[:early]),))
            publication = shards.advance(batch, 10**6, ahead)
            commits |= publication.commits
            for kind, ids, vectors, counts in publication.vectors:
                assert set(shards_of(ids, SHARDS)) <= publication.commits.keys()
                table |= {f"{kind}:{n}": own for n, *own in zip(ids, vectors, counts, strict=True)}

    expected = expected_table(snapshot, with_forgets(snapshot, events, forgets))
    assert {key: n for key, (_, n) in table.items() if n} == {
        k: n for k, (_, n) in expected.items()
    }
    vectors = [vector for vector, _ in expected.values()]
    np.testing.assert_allclose([table[key][0] for key in expected], vectors, atol=5e-5)


@pytest.mark.parametrize("parts", [1, 3])
def test_no_file_or_rollback_brings_them_back(ratings, parts, tmp_path, monkeypatch):
    settings = Settings(str(tmp_path), shards=2, model={"rank": 4, "sweeps": 3})
    store, train = Store(tmp_path), partial(jobs.train, settings, on_sweep=id, request=Request())
    own = as_ratings([("u1", "only theirs", 3, LATER), ("u2", "i1", 3, LATER + 1)])
    gone = [f"u{n}" for n in range(1, 150)]  # so many that the gate would object to the loss
    monkeypatch.setattr(jobs, "LOCAL", LocalEngine(parts))
    train([ratings, own])
    with monkeypatch.context() as patch:
        forget = partial(Events.forgetting, dict.fromkeys([*gone, "unheard of"], LATER * 1000))
        patch.setattr(sources, "of_files", lambda *_: [forget])
        train([own])

    def check():
        snapshot = store.open()
        left = [row[:2] for row in as_tuples(snapshot.events()) if row[0] in gone]
        users, items = snapshot.sides.values()
        assert left == [("u2", "i1")]
        assert {users.ids[row] for row in items.history.others}.intersection(gone) <= {"u2"}
        for side, name in (users, "u1"), (items, "only theirs"):  # a swap sends their tombstones
            assert side.counts[side.ids.index(name)] == 0
        np.testing.assert_allclose(*users.factors.means[[users.ids.index("u1"), -1]], atol=1e-6)
        return snapshot

    check()
    train([ratings, own, as_ratings([("unheard of", "i1", 3, 5), ("u3", "i2", 3, None)])])
    assert "unheard of" not in check().events().users
    jobs.roll_back(settings, 1)
    model = Model(State.of(check())).fold_in(own)
    assert model.recommend("u1") == model.recommend("nobody")
