"""Picking each role's cells out of a batch's keys and values."""

from collections.abc import Sequence
from typing import Any

from msgspec import UNSET

from foldin.event_fields import KEY, ROLES, EventFields, Role
from foldin.wire.ratings import BadEventError
from foldin.wire.record import Record, asked
from foldin_stream.events.documents import Documents, Faults, each
from foldin_stream.events.schemas import MAGIC, Schemas

_IN_KEY = f"{KEY}."


class Picker:
    """A cell is as it was sent, UNSET if it is missing, or the fault of the key that held it."""

    def __init__(self, fields: EventFields, schemas: Schemas) -> None:
        self._fields = fields
        self._paths = [path for role in ROLES for path in fields.paths(role)]
        self._in_key = [path for path in self._paths if path.startswith(_IN_KEY)]
        self._in_value = [path for path in self._paths if path not in (KEY, *self._in_key)]
        self._keys = Documents([path.removeprefix(_IN_KEY) for path in self._in_key], schemas)
        self.values, self._schemas = Documents(self._in_value, schemas), schemas

    def columns(self, records: Sequence[Record]) -> tuple[dict[Role, list[Any]], Faults]:
        documents, faults = self.values.read(list(asked(records, "value")))
        found = {path: self.values.column(documents, path) for path in self._in_value}
        if len(found) < len(self._paths):
            found |= self._of_keys(list(asked(records, "key")))
        columns = {
            role: _first_filled([found[path] for path in self._fields.paths(role)], len(records))
            for role in ROLES
        }
        return columns, faults

    def _of_keys(self, keys: list[bytes | None]) -> dict[str, list[Any]]:
        if not self._in_key:
            return {KEY: each(self._whole_key, keys, lambda _, error: _in_the_key(error))}
        documents, faults = self._keys.read(keys)
        columns = {p: self._keys.column(documents, p.removeprefix(_IN_KEY)) for p in self._in_key}
        for column in columns.values():
            for at, error in faults.items():
                column[at] = _in_the_key(error) if keys[at] else UNSET
        return columns

    def _whole_key(self, key: bytes | None) -> Any:
        if not key:
            return UNSET
        try:
            if key[0] == ord('"') or (key[0] == MAGIC and self._schemas.in_use):
                return self._keys.whole(key)
            if (text := key.decode()).isprintable() and text[0] != "{":
                return text
        except (ValueError, RecursionError):
            pass
        raise BadEventError("bad_field", f"{key!r:.40} is not plain text")


def _in_the_key(error: BadEventError) -> BadEventError:
    return BadEventError(error.reason, f"{KEY}: {error.detail}")


def _first_filled(columns: list[list[Any]], rows: int) -> list[Any]:
    best, *others = columns or [[UNSET] * rows]
    for other in others:
        best = [
            spare if cell is UNSET or (cell is None and spare is not UNSET) else cell
            for cell, spare in zip(best, other, strict=True)
        ]
    return best
