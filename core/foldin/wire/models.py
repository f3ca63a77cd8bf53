"""What readers of the factors need besides: each model's description, and the swap markers."""

import msgspec


class ModelInfo(msgspec.Struct, tag="model", frozen=True):
    model: int
    shards: int
    rating_range: tuple[float, float]
    average_user: list[float]
    average_item: list[float]

    @property
    def key(self) -> str:
        return f"model:{self.model}"


class ShardComplete(msgspec.Struct, tag="complete", frozen=True):
    """Read up to `offset`, this partition of the factors holds all of `model` and nothing older."""

    shard: int
    model: int
    offset: int

    @property
    def key(self) -> str:
        return f"shard:{self.shard}"


decode_announcement = msgspec.json.Decoder(ModelInfo | ShardComplete).decode
