"""Records of foldin.stats, in MessagePack: what workers and the retrainer say of their work."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from foldin.arrays import Doubles
from foldin.drift.sums import WIDTH
from foldin.ids import Kind


class Moves(msgspec.Struct, frozen=True, array_like=True):
    """Distances of updated vectors from the snapshot's."""

    count: int
    total: float
    farthest: dict[str, float]


class Scored(msgspec.Struct, frozen=True, tag="scored"):
    """One batch of fold's, in the transaction of its vectors."""

    model: int
    groups: bytes
    sums: bytes  # little-endian float32, a row for each of the groups
    moves: dict[Kind, Moves]

    @classmethod
    def of(cls, model: int, sums: Doubles | None, moves: dict[Kind, Moves]) -> "Scored":
        if sums is None:
            return cls(model, b"", b"", moves)
        groups = np.flatnonzero(sums.any(axis=1)).astype(np.uint8)
        return cls(model, groups.tobytes(), sums[groups].astype("<f4").tobytes(), moves)

    def rows(self) -> tuple[NDArray[np.uint8], Doubles]:
        rows = np.frombuffer(self.sums, "<f4").reshape(-1, WIDTH)
        return np.frombuffer(self.groups, np.uint8), rows.astype(np.float64)


class Pulse(msgspec.Struct, frozen=True, tag="pulse"):
    """What one worker has done in the `seconds` up to `time`, and how it stands."""

    worker: str
    time: int
    seconds: float
    model: int
    lag: dict[str, float]
    done: dict[str, dict[str, float]]  # the growth of its counters, by name and by label


class Retrainer(msgspec.Struct, frozen=True, tag="retrainer"):
    time: int
    training: bool
    why: str  # the trigger, or why there is none


encode_stats = msgspec.msgpack.Encoder().encode
decode_stats = msgspec.msgpack.Decoder(Scored | Pulse | Retrainer).decode
