"""Settings from a TOML file, then the environment, then options. The later one wins."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec

from foldin.errors import InputError
from foldin.event_fields import EventFields
from foldin.recipe import Recipe
from foldin.settings import PASSED_ON, TOPICS, Settings

_KEYS: dict[str, Collection[str]] = {
    "": Settings.__struct_fields__,
    "model": Recipe.__struct_fields__,
    "events": EventFields.__struct_fields__,
    "topics": TOPICS,
}
_TABLES = {*_KEYS, *PASSED_ON}
_VARIABLES = {
    (f"FOLDIN_{key}" if table in ("", "model") else f"FOLDIN_{table}_{key}").upper(): (table, key)
    for table, keys in _KEYS.items()
    for key in keys
    if key not in _TABLES
}
_SET_BY_KUBERNETES = re.compile(r"_SERVICE_(HOST|PORT)|_PORT(_\d+_.*)?=(tcp|udp)://|_PORT_\d")


def read_settings(file: Path | None, **options: Any) -> Settings:
    """An option of None is not given."""
    found = _stored(file) if file else {}
    given = [
        ("model" if key in _KEYS["model"] else "", key, value) for key, value in options.items()
    ]
    for table, key, value in [*_from_variables(), *given]:
        if value is not None:
            (found.setdefault(table, {}) if table else found)[key] = value
    if found.get("model", {}).get("sweeps") == 0:  # neither TOML nor a flag can say None
        found["model"]["sweeps"] = None
    try:
        settings = msgspec.convert(found, Settings)
    except msgspec.ValidationError as error:
        raise InputError.from_validation(error) from None
    # The stored recipe may be the plain one, so regularization alone is not yet an error.
    Recipe(plain=True).changed(**settings.model)
    return settings


def _stored(file: Path) -> dict[str, Any]:
    try:
        stored: dict[str, Any] = msgspec.toml.decode(file.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{file} is not TOML in UTF-8: {error}") from None
    for table in _TABLES & stored.keys():
        if not isinstance(stored[table], dict):
            raise InputError(f"{file}: {table} must be a table, headed [{table}]")
    for table, keys in _KEYS.items():
        for key in stored.get(table, {}) if table else stored:
            if key not in keys:
                raise InputError(f"{file}: unknown key {_shown(table, key)}{_hint(table, key)}")
    return stored | {table: dict(_dotted(stored[table])) for table in PASSED_ON & stored.keys()}


def _shown(table: str, key: str) -> str:
    return f"{key} in [{table}]" if table else key


def _hint(table: str, key: str) -> str:
    """The key may be misspelt, or in the wrong table."""
    homes = {known: own for own in [*_KEYS, table] for known in _KEYS[own]}
    for near in get_close_matches(key.lower(), homes, n=1):
        above = " above the first table" if table and not homes[near] else ""
        return f"; did you mean {_shown(homes[near], near)}{above}?"
    return f"; expected one of {', '.join(_KEYS[table])}"


def _dotted(table: dict[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted `security.protocol` as a table within a table."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{above}{name}.")
        else:
            yield above + name, value


def _from_variables() -> Iterator[tuple[str, str, Any]]:
    for name, text in os.environ.items():
        if not (name.startswith("FOLDIN_") and text) or _SET_BY_KUBERNETES.search(f"{name}={text}"):
            continue
        if name in _VARIABLES:
            yield *_VARIABLES[name], _typed(*_VARIABLES[name], text)
        elif table := next((own for own in PASSED_ON if name.startswith(PASSED_ON[own])), None):
            yield table, name.removeprefix(PASSED_ON[table]).lower().replace("_", "."), text
        elif near := get_close_matches(name, _VARIABLES, n=1, cutoff=0.9):
            raise InputError(f"unknown variable {name}; did you mean {near[0]}?")


def _typed(table: str, key: str, text: str) -> Any:
    """Text where the setting takes text; else as the right side of a line of TOML."""
    struct: Any = {"": Settings, "model": Recipe, "events": EventFields}.get(table)
    kinds = {field.name: field.type for field in msgspec.structs.fields(struct)} if struct else {}
    if not (text.startswith("[") and table):
        with suppress(msgspec.ValidationError):
            return msgspec.convert(text, kinds.get(key, str), strict=False)
    with suppress(msgspec.DecodeError):
        return msgspec.toml.decode(f"value = {text}")["value"]
    return text
