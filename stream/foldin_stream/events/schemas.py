"""Confluent's wire format: a zero byte, a schema's id, and data to be read with that schema."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from foldin.event_fields import ROLES
from foldin.kafka.registry import Registry, RegistryError, Schema
from foldin.settings import Settings
from foldin.wire.ratings import BadEventError

MAGIC = 0
_HEADER = 5
Reader = Callable[[bytes], Any]


class Schemas:
    def __init__(self, settings: Settings, lookup_seconds: float) -> None:
        self.in_use = bool(settings.registry)
        self._registry = Registry(settings) if self.in_use else None
        self._fields, self._lookup_seconds, self._deadline = settings.events, lookup_seconds, 0.0
        self._readers: dict[bytes, Reader] = {}
        self._refusals: dict[bytes, str] = {}
        self.formats: dict[bytes, str] = {}

    @contextmanager
    def batch(self) -> Iterator[None]:
        """An id that the registry lacks is asked for once in a batch, however often it is tried."""
        self._deadline = time.monotonic() + self._lookup_seconds
        yield
        self._refusals.clear()

    def unframed(self, data: bytes) -> Any:
        """A document or, of JSON Schema, its text. Each is read with its writer's schema."""
        read = self._readers.get(header := data[:_HEADER]) or self._reader(header)
        try:
            return read(data[_HEADER:])
        except Exception as error:  # noqa: BLE001  # the libraries raise all kinds for bad bytes
            cause = f"{type(error).__name__} {error}".strip()
            raise BadEventError("not_its_schema", f"{self.formats[header]}: {cause}") from None

    def _reader(self, header: bytes) -> Reader:
        if not self._registry:
            raise BadEventError("not_json", "it may need a schema: set the url in [registry]")
        if len(header) < _HEADER:
            raise BadEventError("unknown_schema", "it is too short to hold a schema's id")
        if header not in self._refusals:
            if time.monotonic() > self._deadline:
                raise RegistryError("the schema registry: there are many ids to look up")
            if schema := self._registry.schema(number := int.from_bytes(header[1:])):
                try:
                    self._readers[header] = self._reader_for(schema)
                    self.formats[header] = f"{schema.format} schema {number}"
                    return self._readers[header]
                except Exception as error:  # noqa: BLE001
                    self._refusals[header] = f"schema {number} cannot be used: {error}"
            else:
                self._refusals[header] = f"the registry has no schema {number}"
        raise BadEventError("unknown_schema", self._refusals[header])

    def _reader_for(self, schema: Schema) -> Reader:
        from foldin_stream.events import avro, protobuf

        if schema.format == "Avro":
            paths = (path for role in ROLES for path in self._fields.paths(role))
            return avro.reader(schema, {name for path in paths for name in path.split(".")})
        if schema.format == "Protobuf":
            return protobuf.reader(schema, self._fields.paths("timestamp"))
        return bytes
