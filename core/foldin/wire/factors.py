"""Factor updates, as consumers read them."""

import msgspec
import orjson

from foldin.arrays import Floats, Int32s
from foldin.ids import Kind
from foldin.wire import avro_factors


class FactorUpdate(msgspec.Struct, gc=False):
    kind: Kind
    id: str
    model: int
    vector: list[float]
    ratings: int


_from_json = msgspec.json.Decoder(FactorUpdate).decode


def decode_update(value: bytes) -> FactorUpdate:
    return (
        _from_json(value) if value[0] else msgspec.convert(avro_factors.decode(value), FactorUpdate)
    )


def read_update(key: bytes | None, value: bytes | None, model: int) -> FactorUpdate:
    """A tombstone becomes an update of this model, with no vector and no ratings."""
    if value:
        return decode_update(value)
    kind, _, name = (key or b"").decode().partition(":")
    return FactorUpdate(msgspec.convert(kind, Kind), name, model, [], 0)


def encode_updates(
    kind: Kind, ids: list[str], vectors: Floats, counts: Int32s, model: int, schema_id: int = 0
) -> list[tuple[str, bytes | None]]:
    """A key and a value for each id; a tombstone for one with no ratings. Avro, given its id."""
    columns = kind, ids, vectors, (ratings := counts.tolist()), model
    values = avro_factors.encode(*columns, schema_id) if schema_id else _as_json(*columns)
    return [
        (f"{kind}:{name}", value if count else None)
        for name, value, count in zip(ids, values, ratings, strict=True)
    ]


def _as_json(
    kind: Kind, ids: list[str], vectors: Floats, counts: list[int], model: int
) -> list[bytes]:
    # One call for all the numbers, each in the fewest digits that give back its float32.
    numbers = orjson.dumps(vectors, option=orjson.OPT_SERIALIZE_NUMPY)[2:-2].split(b"],[")
    form = f'{{"kind":"{kind}","id":%b,"model":{model},"vector":[%b],"ratings":%d}}'.encode()
    return list(map(form.__mod__, zip(map(orjson.dumps, ids), numbers, counts, strict=False)))
