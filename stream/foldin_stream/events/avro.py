"""Reading Avro with its writer's schema."""

import json
from collections.abc import Callable, Iterator
from io import BytesIO
from typing import Any

import fastavro
import fastavro._read_py
from fastavro.read import LOGICAL_READERS

from foldin.kafka.registry import Schema

Named = dict[str, Any]
_SHORT_DECIMAL, _LONGEST_DECIMAL = "foldin-decimal", 64


def reader(schema: Schema, wanted: set[str]) -> Callable[[bytes], Any]:
    """A field that was renamed keeps a wanted name that it lists among its aliases."""
    named: Named = {}
    for text in [*schema.imports.values(), schema.text]:
        raw = json.loads(text, object_hook=lambda node: _adapted(node, wanted))
        parsed = fastavro.parse_schema(raw, named)
    recursive = False
    for node in [*_within(parsed, named), *named.values()]:
        if node["type"] == "array" and _takes_no_bytes(node["items"], named, set()):
            raise ValueError(
                "it has an array of empty things, which a few bytes could make endless"
            )
        recursive |= any(inner is node for inner in _within(_children(node), named))
    # The compiled reader has no limit on depth, and would overflow its stack.
    read: Any = fastavro._read_py.schemaless_reader if recursive else fastavro.schemaless_reader

    def document(data: bytes) -> Any:
        found = read(source := BytesIO(data), parsed)
        if source.tell() < len(data):
            raise ValueError("bytes are left over")
        return found

    return document


def _adapted(node: dict[str, Any], wanted: set[str]) -> dict[str, Any]:
    if node.get("logicalType") == "timestamp-millis":
        del node["logicalType"]  # the number is what is needed, and a datetime is slow to make
    if node.get("logicalType") == "decimal":
        node["logicalType"] = _SHORT_DECIMAL
    fields = node.get("fields", []) if node.get("type") == "record" else []
    for field in fields:
        free = wanted.intersection(field.get("aliases", [])) - {own["name"] for own in fields}
        if free and field["name"] not in wanted:
            field["name"] = min(free)
    return node


def _decimal(data: bytes, schema: Any, _: object) -> float:
    """The library's own would take a minute over a megabyte of digits."""
    if len(data) > _LONGEST_DECIMAL:
        raise ValueError(f"a decimal has {len(data):,} bytes")
    number, scale = int.from_bytes(data, signed=True), schema.get("scale")
    return number / 10**scale if scale else number


LOGICAL_READERS.update({f"{base}-{_SHORT_DECIMAL}": _decimal for base in ("bytes", "fixed")})


def _children(node: dict[str, Any]) -> list[Any]:
    fields = [field["type"] for field in node.get("fields", [])]
    return [*fields, node.get("items"), node.get("values")]


def _within(start: Any, named: Named) -> Iterator[dict[str, Any]]:
    """Each complex type that can be reached, once."""
    waiting, seen = [start], set()
    while waiting:
        node = waiting.pop()
        if isinstance(node, list):
            waiting += node
        elif isinstance(node := named.get(node) if isinstance(node, str) else node, dict):
            node = named.get(node.get("name", ""), node)
            if id(node) not in seen:
                seen.add(id(node))
                waiting += _children(node)
                yield node


def _takes_no_bytes(node: Any, named: Named, above: set[str]) -> bool:
    node = named.get(node, node) if isinstance(node, str) else node
    if not isinstance(node, dict):
        return bool(node == "null")
    if node["type"] == "record" and node["name"] not in above:
        inside = above | {node["name"]}
        return all(_takes_no_bytes(field["type"], named, inside) for field in node["fields"])
    return bool(node["type"] == "null" or node.get("size") == 0)
