"""What a snapshot's folder says about itself."""

import msgspec

from foldin.ids import Kind
from foldin.snapshot import Facts
from foldin.store.reviews import Review

FORMAT = 1


class LogPosition(msgspec.Struct, frozen=True):
    """The snapshot holds everything before these offsets of this log."""

    topic_id: str
    offsets: list[int]


class StoredPrior(msgspec.Struct, frozen=True):
    mean: list[float]
    covariance: list[list[float]]


class Manifest(msgspec.Struct, frozen=True):
    format: int
    model: int
    store_id: str  # made with the first snapshot and handed down
    folder: str
    created: str
    shards: int
    log: LogPosition | None  # None: it holds nothing of any log
    facts: Facts
    priors: dict[Kind, StoredPrior]
    sha256: dict[str, str]
    review: Review = Review()

    def log_offset(self, shard: int) -> int:
        return self.log.offsets[shard] if self.log else 0


class Promotion(msgspec.Struct, frozen=True):
    """The record whose existence makes a snapshot a model."""

    format: int
    folder: str
    manifest_sha256: str
