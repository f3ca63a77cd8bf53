"""What fold commits with each shard's offset."""

import msgspec


class Checkpoint(msgspec.Struct, frozen=True):
    store_id: str
    outputs: str  # the ids of the topics published to: one that was made again is empty
    model: int
    complete: bool  # every vector of the shard has been published for this model

    def encode(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def decode(cls, metadata: str | None) -> "Checkpoint | None":
        return msgspec.json.decode(metadata, type=cls) if metadata else None
