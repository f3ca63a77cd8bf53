"""Asking a schema registry. Only its own "no such schema" is an answer; all else is an outage."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, NamedTuple

from foldin.errors import InputError, StreamError
from foldin.kafka.retry import Answer, retried
from foldin.settings import Settings

_NO_SUBJECT, _NO_SCHEMA = 40401, 40403
_FORMATS = {"AVRO": "Avro", "PROTOBUF": "Protobuf", "JSON": "JSON"}
_DEFAULTS = {"timeout": 5, "max.retries": 0}
_RETRY_SECONDS = 2.0
_log = logging.getLogger("foldin.registry")


class RegistryError(StreamError):
    """Ask again later."""


class Schema(NamedTuple):
    format: str
    text: str  # of Protobuf, a FileDescriptorProto in base64
    imports: dict[str, str]  # each after those that it needs


class Registry:
    def __init__(self, settings: Settings) -> None:
        if not find_spec("fastavro"):
            raise InputError('a schema registry needs the extra: pip install ".[registry]"')
        from confluent_kafka.schema_registry import SchemaRegistryClient

        options = _DEFAULTS | {
            name: int(value) if str(value).isdecimal() and "auth" not in name else value
            for name, value in settings.registry.items()
        }
        try:
            # Two, because a client's cache does not tell one form of a schema from another.
            self._client, self._compiled = (SchemaRegistryClient(options) for _ in range(2))
        except (ValueError, TypeError, OSError) as error:
            raise InputError(f"[registry]: {error}") from None

    def schema(self, number: int) -> Schema | None:
        with _asking(_NO_SCHEMA):
            if number >= 2**31:
                return None
            found, client, form = self._client.get_schema(number), self._client, None
            if found.schema_type == "PROTOBUF":
                client, form = self._compiled, "serialized"
                found = client.get_schema(number, fmt=form)
            imports = {} if found.schema_type == "JSON" else _imports(client, found, form)
            return Schema(_FORMATS[found.schema_type or "AVRO"], found.schema_str or "", imports)
        return None

    def has_values_of(self, topic: str) -> bool:
        with _asking(_NO_SUBJECT):
            return bool(self._client.get_versions(f"{topic}-value"))
        return False

    def register_values_of(self, topic: str, avro: str) -> int:
        from confluent_kafka.schema_registry import Schema as Stored

        with _asking():
            return self._client.register_schema(f"{topic}-value", Stored(avro, "AVRO"))


def outlasting_outages(ask: Callable[[], Answer]) -> Answer:
    def may_pass(failure: Exception) -> bool:
        if is_outage := isinstance(failure, RegistryError):
            _log.error("waiting for %s", failure)
        return is_outage

    return retried(ask, may_pass, _RETRY_SECONDS)


def _imports(client: Any, schema: Any, form: str | None) -> dict[str, str]:
    imports: dict[str, str] = {}
    for reference in schema.references or []:
        found = client.get_version(reference.subject, reference.version, True, form).schema
        imports |= _imports(client, found, form) | {reference.name: found.schema_str}
    return imports


@contextmanager
def _asking(absent: int = 0) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # noqa: BLE001  # of HTTP, of logging in, or of a proxy's reply
        if getattr(error, "error_code", None) != absent:
            cause = str(error) or type(error).__name__
            raise RegistryError(f"the schema registry: {cause:.300}") from None
