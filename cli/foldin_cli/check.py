"""Printing how a topic's records would be read."""

import json

from foldin.errors import InputError
from foldin.kafka.clients import new_admin
from foldin.settings import Settings
from foldin_cli.terminal import printable
from foldin_stream.checking import Findings, check

_MOST_FIELDS = 30


def print_check(settings: Settings, most: int, as_json: bool) -> None:
    found = check(settings, new_admin(settings), most)
    if as_json:
        print(json.dumps(found._asdict()))
    else:
        for label, text in _lines(settings, found):
            print(f"{label:9}{printable(text)}")
    if found.misconfiguration:
        raise InputError(f"{found.misconfiguration}. Name your fields in [events].")


def _lines(settings: Settings, found: Findings) -> list[tuple[str, str]]:
    events, fields = found.ratings + found.deletes, found.ignored_fields
    more = f", and {len(fields) - _MOST_FIELDS:,} more" if fields[_MOST_FIELDS:] else ""
    lines = [
        ("Sample", f"the latest {found.records:,} records of {found.topic}"),
        ("Format", ", ".join(found.formats) or "unknown"),
        (
            "Read as",
            f"{found.ratings:,} ratings, {found.deletes:,} deletes, "
            f"{found.forgotten_users:,} users to forget",
        ),
        *(("Invalid", f"{n:,} {why}: {detail}") for why, (n, detail) in found.invalid.items()),
        ("Ignored", ", ".join(fields[:_MOST_FIELDS]) + more if fields else "no field"),
    ]
    if found.time_range:
        own = f"{found.own_times:,} from {' or '.join(settings.events.paths('timestamp'))}, "
        sources = f"{own * bool(found.own_times)}{events - found.own_times:,} from the Kafka record"
        lines.append(("Times", f"{sources}; {' to '.join(found.time_range)}"))
    if found.rating_range:
        scale = "{:g} to {:g}".format(*found.accepted_scale) if found.accepted_scale else "any"
        lines.append(("Scale", "{:g} to {:g}; accepted: ".format(*found.rating_range) + scale))
    for kind, (distinct, known) in found.ids.items() if events else ():
        model = f"model {found.model} knows {known:,} ({known / distinct:.0%})"
        lacking = f"{settings.store} has no snapshot to compare with"
        lines.append((f"{kind.title()}s", f"{distinct:,}; {model if found.model else lacking}"))
    return lines
