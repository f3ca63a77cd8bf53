"""Factor updates, as consumers read them."""

import msgspec
import orjson

from foldin.arrays import Floats, Int32s
from foldin.ids import Kind


class FactorUpdate(msgspec.Struct, gc=False):
    kind: Kind
    id: str
    model: int
    vector: list[float]
    ratings: int


decode_update = msgspec.json.Decoder(FactorUpdate).decode


def read_update(key: bytes | None, value: bytes | None, model: int) -> FactorUpdate:
    """A tombstone becomes an update of this model, with no vector and no ratings."""
    if value:
        return decode_update(value)
    kind, _, name = (key or b"").decode().partition(":")
    return FactorUpdate(msgspec.convert(kind, Kind), name, model, [], 0)


def encode_updates(
    kind: Kind, ids: list[str], vectors: Floats, counts: Int32s, model: int
) -> list[tuple[str, bytes | None]]:
    """A key and a value for each id; a tombstone for one with no ratings."""
    if not ids:
        return []
    # One call for all the numbers, each in the fewest digits that give back its float32.
    numbers = orjson.dumps(vectors, option=orjson.OPT_SERIALIZE_NUMPY)[2:-2].split(b"],[")
    form = f'{{"kind":"{kind}","id":%b,"model":{model},"vector":[%b],"ratings":%d}}'.encode()
    return [
        (f"{kind}:{name}", form % (orjson.dumps(name), vector, count) if count else None)
        for name, vector, count in zip(ids, numbers, counts.tolist(), strict=True)
    ]
