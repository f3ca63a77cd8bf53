"""What readers of the factors need besides: each model's description, and the swap markers."""

import msgspec

from foldin.ranking import Ranking


class ModelInfo(msgspec.Struct, tag="model", frozen=True):
    model: int
    store_id: str
    shards: int
    rating_range: tuple[float, float]
    average_user: list[float]
    average_item: list[float]
    ranking: Ranking


class ShardComplete(msgspec.Struct, tag="complete", frozen=True):
    """Read up to `offset`, this partition of the factors holds all of `model` and nothing older."""

    shard: int
    model: int
    offset: int


decode_announcement = msgspec.json.Decoder(ModelInfo | ShardComplete).decode


def encode_announcement(news: ModelInfo | ShardComplete) -> tuple[str, bytes]:
    key = f"model:{news.model}" if isinstance(news, ModelInfo) else f"shard:{news.shard}"
    return key, msgspec.json.encode(news)
