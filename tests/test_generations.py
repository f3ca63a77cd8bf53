"""When a reader may switch to a model."""

from foldin.ranking import Ranking
from foldin.replica.generations import Generations
from foldin.wire.factors import FactorUpdate
from foldin.wire.models import ModelInfo, ShardComplete


def publish(generations, model, shards=(0, 1)):
    """Shard 0 has the user and shard 1 the item. Their dot product is the model's square."""
    generations.announce(ModelInfo(model, "s", 2, (0, 99), [0, 0, 1], [0, 1, 0], Ranking(0, 0)))
    for shard in shards:
        kind = ("user", "item")[shard]
        vector = [model, 0, 1] if kind == "user" else [model, 1, 0]
        generations.update(FactorUpdate(kind, "a", model, vector, 1))
        generations.announce(ShardComplete(shard, model, 0))
    if generations.candidate:
        generations.switch()


def predicted(generations):
    return generations.table.predict(["a"], ["a"])[0]


def test_the_old_model_answers_until_the_new_one_is_whole_and_is_then_ignored():
    publish(generations := Generations(), 2)
    publish(generations, 3, shards=[0])
    assert (generations.model, predicted(generations)) == (2, 4)
    assert generations.update(FactorUpdate("item", "a", 2, [1, 1, 0], 2))
    assert predicted(generations) == 2
    publish(generations, 3, shards=[1])
    assert not generations.update(FactorUpdate("user", "a", 2, [7, 0, 1], 2))
    assert (generations.model, predicted(generations)) == (3, 9)


def test_a_reader_that_starts_in_a_swap_waits_although_the_old_markers_are_whole():
    """Compaction has removed the user's vector of model 1."""
    generations = Generations()
    generations.update(FactorUpdate("user", "a", 2, [2, 0, 1], 1))
    generations.announce(ShardComplete(0, 1, 0))
    publish(generations, 1, shards=[1])
    assert generations.table is None
    publish(generations, 2)
    assert predicted(generations) == 4


def test_a_model_that_is_overtaken_is_skipped_and_a_tombstone_leaves_the_average():
    publish(generations := Generations(), 1)
    publish(generations, 2, shards=[0])
    publish(generations, 3, shards=[1])
    assert predicted(generations) == 1
    publish(generations, 3, shards=[0])
    assert generations.update(FactorUpdate("item", "a", 3, [], 0))
    assert (generations.model, predicted(generations), len(generations.table)) == (3, 0, 1)
