"""Reading Protobuf with its writer's schema."""

from base64 import b64decode
from collections.abc import Callable, Sequence
from functools import cache, reduce
from importlib import import_module
from io import BytesIO
from typing import Any

from confluent_kafka.schema_registry.common.serde import SchemaId
from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from foldin.kafka.registry import Schema

_ANY_HEADER = bytes(5)


def reader(schema: Schema, time_paths: Sequence[str]) -> Callable[[bytes], Any]:
    pool = descriptor_pool.DescriptorPool()
    files = {
        name: FileDescriptorProto.FromString(b64decode(text))
        for name, text in (schema.imports | {"event.foldin": schema.text}).items()
    }

    @cache
    def add(name: str) -> Any:
        file = files.get(name) or _well_known(name)
        file.name = name
        for dependency in file.dependency:
            add(dependency)
        return pool.AddSerializedFile(file.SerializeToString())

    top = list(add("event.foldin").message_types_by_name.values())

    @cache
    def message_type(first: int, *nested: int) -> Any:
        found = reduce(lambda outer, at: outer.nested_types[at], nested, top[first])
        return message_factory.GetMessageClass(found)

    def document(data: bytes) -> Any:
        rest = (header := SchemaId("PROTOBUF")).from_bytes(BytesIO(_ANY_HEADER + data))
        found = json_format.MessageToDict(
            message_type(*header.message_indexes or []).FromString(rest.read()),
            always_print_fields_with_no_presence=True,
            preserving_proto_field_name=True,
            descriptor_pool=pool,
        )
        for path in time_paths:
            _drop_zero(found, *path.split("."))
        return found

    return document


def _well_known(name: str) -> FileDescriptorProto:
    """The registry does not list these among a schema's references."""
    if name.startswith("confluent/"):
        module = f"confluent_kafka/schema_registry/{name}"
    elif name.startswith("google/"):
        module = name
    else:
        raise ValueError(f"it imports {name}, which is not among its references")
    compiled = import_module(module.removesuffix(".proto").replace("/", ".") + "_pb2")
    return FileDescriptorProto.FromString(compiled.DESCRIPTOR.serialized_pb)


def _drop_zero(document: Any, name: str, *below: str) -> None:
    """A plain number that was never set reads as 0, which as a time would lose to every other."""
    if isinstance(document, dict):
        if below:
            _drop_zero(document.get(name), *below)
        elif document.get(name) in (0, "0"):
            del document[name]
