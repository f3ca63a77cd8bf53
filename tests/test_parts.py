"""However many parts the ratings are in, the result is the same."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import foldin
from foldin import FoldinError, Ratings, parts
from foldin.als import matrix
from foldin.corpus import Corpus
from foldin.history import History
from foldin.parts import LocalEngine
from foldin.settings import Settings
from foldin.store import Store
from foldin.tally import Tally
from foldin_batch import jobs
from foldin_batch.candidate import Request
from foldin_batch.spark import chunks
from tests.helpers import as_ratings, as_tuples, random_events

EVENTS = st.lists(
    st.tuples(
        st.sampled_from("abcdé"),
        st.sampled_from("xyz"),
        st.sampled_from([None, 0, 1, 5]),
        st.integers(0, 3),
    ),
    min_size=1,
)


@pytest.fixture
def travelling(monkeypatch):
    def sent(value):
        return chunks.mended(chunks.cut(value))

    held, run, run_each = parts._LocalParts, parts._LocalParts.run, parts._LocalParts.run_each
    monkeypatch.setattr(chunks, "_BYTES", 1000)
    monkeypatch.setattr(held, "run", lambda self, task: run(self, lambda part: task(sent(part))))
    monkeypatch.setattr(
        held, "run_each", lambda self, task: run_each(self, lambda n: sent(task(n)))
    )


@given(st.lists(EVENTS, min_size=1, max_size=3), st.integers(1, 8), st.integers(0, 1))
def test_the_corpus_has_the_last_word_on_each_pair(sources, count, earlier):
    stamped = [as_ratings(events).stamped(1000 * at) for at, events in enumerate(sources)]
    corpus = Corpus.of(LocalEngine(count).holding(*stamped), 0, earlier)
    found = [
        (user, item, None if np.isnan(value) else value, time)
        for part in corpus.parts.run(lambda part: part.pairs)
        for user, item, value, time in as_tuples(History.as_events(part, *corpus.ids.values()))
    ]
    in_order = sorted((event for events in sources for event in events), key=lambda e: e[3])
    expected = {event[:2]: event for event in in_order}.values()
    assert (len(found), set(found)) == (len(expected), set(expected))
    values = [value for _, _, value, _ in expected if value is not None]
    assert corpus.tally.size == len(values) == corpus.counts["item"].sum()


@given(st.lists(st.lists(st.floats(-99, 99, width=32), min_size=1), min_size=1))
def test_tallies_add_up(groups):
    whole = np.concatenate(groups)
    tally = Tally.joined([Tally(), *(Tally.of(np.array(own, np.float32)) for own in groups)])
    assert (tally.mean, tally.variance) == pytest.approx((whole.mean(), whole.var()), abs=1e-9)
    assert tally.extremes.tolist() == [whole.min(), whole.max()]


@pytest.mark.parametrize("model", [{}, {"window_days": 0.15, "settled_after": 0}, {"plain": True}])
def test_train_gate_and_rollback_do_not_depend_on_the_parts(
    ratings, model, tmp_path, monkeypatch, travelling
):
    ratings = Ratings(ratings.users, ratings.items, ratings.values - 3, ratings.times)  # zeros too
    more = as_ratings(random_events(np.random.default_rng(0), 900, 1_600_015_000))
    more.values -= 3
    outcomes = []
    for count in 1, 7:
        monkeypatch.setattr(jobs, "LOCAL", LocalEngine(count))
        settings = Settings(str(tmp_path / str(count)), shards=3, model={"rank": 4} | model)
        jobs.train(settings, [ratings[:9000], ratings[9000:]], id)
        scores = jobs.train(settings, [more], id, Request(force=True)).review.scores
        trained = foldin.load(settings.store)
        jobs.roll_back(settings, None)
        snapshot = Store(settings.store).open()
        predictions = [
            m.predict(more.users, more.items) for m in (trained, foldin.load(settings.store))
        ]
        columns = [column for side in snapshot.sides.values() for column in side.history]
        outcomes.append([*predictions, [scores.new.serving, scores.old.candidate], *columns])
    for ours, theirs in zip(*outcomes, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_a_block_is_sent_only_the_vectors_that_it_needs(ratings, tmp_path, monkeypatch):
    sent, run = [], matrix._run

    def spy(task, rank, fixed, own, block):
        sent.append((len(fixed.means) - 1, len(np.unique(block.rows.others))))
        return run(task, rank, fixed, own, block)

    monkeypatch.setattr(matrix, "_run", spy)
    monkeypatch.setattr(jobs, "LOCAL", LocalEngine(50))
    jobs.train(Settings(str(tmp_path), model={"sweeps": 1}), [ratings[:1000]], id)
    vectors, needed = np.transpose(sent)
    assert vectors.tolist() == needed.tolist()
    assert 0 < vectors.max() < 100


def test_secrets_do_not_travel(monkeypatch):
    settings = Settings(kafka={"sasl.username": "me", "sasl.password": "hunter2"})
    sent = settings.to_travel()
    assert b"hunter2" not in pickle.dumps(sent)
    with pytest.raises(FoldinError, match="set FOLDIN_LIBRDKAFKA_SASL_PASSWORD on them"):
        sent.on_arrival()
    monkeypatch.setenv("FOLDIN_LIBRDKAFKA_SASL_PASSWORD", "hunter2")
    assert sent.on_arrival() == settings
