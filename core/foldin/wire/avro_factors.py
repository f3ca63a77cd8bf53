"""Factor updates as Avro, in Confluent's wire format."""

from functools import cache, lru_cache
from importlib.util import find_spec
from io import BytesIO
from typing import Any

from foldin.arrays import Floats
from foldin.errors import FoldinError
from foldin.ids import KINDS, Kind

SCHEMA = {
    "type": "record",
    "name": "FactorUpdate",
    "namespace": "foldin",
    "fields": [
        {"name": "kind", "type": {"type": "enum", "name": "Kind", "symbols": list(KINDS)}},
        {"name": "id", "type": "string"},
        {"name": "model", "type": "long"},
        {"name": "vector", "type": {"type": "array", "items": "float"}},
        {"name": "ratings", "type": "long"},
    ],
}


def encode(
    kind: Kind, ids: list[str], vectors: Floats, counts: list[int], model: int, schema_id: int
) -> list[bytes]:
    """An Avro array of floats is their bytes as they are, so no library is as quick as a join."""
    head = b"\0" + schema_id.to_bytes(4) + _long(KINDS.index(kind))
    middle, size = _long(model) + _long(vectors.shape[1]), 4 * vectors.shape[1]
    numbers = vectors.astype("<f4", copy=False).tobytes()
    return [
        b"".join(
            (head, _long(len(name)), name, middle, numbers[at : at + size], b"\0", _long(count))
        )
        for name, at, count in zip(
            map(str.encode, ids), range(0, len(numbers), size), counts, strict=True
        )
    ]


def decode(value: bytes) -> Any:
    """Only foldin writes to the topic, so no registry is asked."""
    read, schema = _reader()
    try:
        return read(BytesIO(value[5:]), schema)
    except (EOFError, IndexError) as error:
        raise ValueError(f"it is not a factor update in Avro: {error}") from None


@cache
def _reader() -> tuple[Any, Any]:
    if not find_spec("fastavro"):
        raise FoldinError('the factors are in Avro, which needs: pip install ".[registry]"')
    import fastavro

    return fastavro.schemaless_reader, fastavro.parse_schema(SCHEMA)


@lru_cache(4096)
def _long(number: int) -> bytes:
    """Not negative: doubled, and then seven bits to a byte."""
    groups = [2 * number >> shift & 127 for shift in range(0, number.bit_length() + 1, 7)]
    return bytes([*(group | 128 for group in groups[:-1]), groups[-1]])
