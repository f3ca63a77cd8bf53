"""How the latest records of the ratings topic would be read. Changes nothing."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from confluent_kafka.admin import AdminClient

from foldin.errors import StreamError
from foldin.event_fields import ROLES
from foldin.events import ASSUMED_TIME, Events
from foldin.ids import KINDS, Ids, Kind
from foldin.index import UNKNOWN
from foldin.kafka.reading import read_spans
from foldin.kafka.topics import describe, end_offsets, start_offsets
from foldin.scale import Scale
from foldin.settings import Settings
from foldin.store import Store
from foldin.times import now, show_time
from foldin.wire.ratings import BadEventError
from foldin.wire.record import Record
from foldin_stream.events.alarm import misconfiguration
from foldin_stream.events.decoding import ANY_SCALE, Decoder, accepted_scale

_DEEPEST_LISTED = 4


class Findings(NamedTuple):
    topic: str
    records: int
    formats: list[str]
    ratings: int
    deletes: int
    forgotten_users: int
    invalid: dict[str, tuple[int, str]]  # by reason: how many, and the latest's detail
    ignored_fields: list[str]
    own_times: int
    time_range: tuple[str, str] | None
    rating_range: Scale | None
    accepted_scale: Scale | None
    model: int | None
    ids: dict[Kind, tuple[int, int]]  # distinct, and of those known to the model
    misconfiguration: str | None


def check(settings: Settings, admin: AdminClient, most: int) -> Findings:
    records, decoder = _latest(settings, admin, most), Decoder(settings)
    store = Store(settings.store)
    scale = accepted_scale(settings, manifest := store.current())
    events, dead = decoder.decode(records, scale, now())
    rated, counts = events.values[~np.isnan(events.values)], Counter(e.reason for _, e in dead)
    wanted = {path for role in ROLES for path in settings.events.paths(role)}
    fields, formats = Counter[str](), Counter[str]()
    for value in filter(None, (record.value() for record in records)):
        with suppress(BadEventError, ValueError, RecursionError):
            fields.update(_fields(decoder.picker.values.whole(value)))
            formats[decoder.schemas.formats.get(value[:5], "JSON")] += 1
    return Findings(
        topic=settings.names.ratings,
        records=len(records),
        formats=[name for name, _ in formats.most_common()],
        ratings=len(rated),
        deletes=len(events) - len(rated),
        forgotten_users=len(events.forgets),
        invalid={error.reason: (counts[error.reason], error.detail) for _, error in dead},
        ignored_fields=[
            path for path, _ in fields.most_common() if not any(_nests(path, w) for w in wanted)
        ],
        own_times=int(np.count_nonzero(~events.origins & ASSUMED_TIME)),
        time_range=(show_time(events.times.min()), show_time(events.times.max()))
        if len(events)
        else None,
        rating_range=(float(str(rated.min())), float(str(rated.max()))) if len(rated) else None,
        accepted_scale=scale if scale != ANY_SCALE else None,
        model=manifest.model if manifest else None,
        ids=_known(events, store if manifest else None),
        misconfiguration=misconfiguration(len(records), dead),
    )


def _latest(settings: Settings, admin: AdminClient, most: int) -> list[Record]:
    """A share from each partition. It looks further back while markers fill the offsets."""
    if not (topic := describe(admin, name := settings.names.ratings)):
        raise StreamError(f"there is no topic {name}: name yours as ratings in [topics]")
    whole = map(range, start_offsets(admin, topic), end_offsets(admin, topic, committed=True))
    spans = {at: span for at, span in enumerate(whole) if span}
    share = -(-most // max(1, len(spans)))
    while True:
        records = list(read_spans(settings, name, {at: own[-share:] for at, own in spans.items()}))
        if records:
            return records[-most:]
        if all(len(span) <= share for span in spans.values()):
            raise StreamError(f"{name} has no records to check")
        share *= 10


def _fields(document: Any, above: str = "") -> Iterator[str]:
    for name, value in document.items() if isinstance(document, dict) else ():
        if isinstance(value, dict) and value and above.count(".") < _DEEPEST_LISTED:
            yield from _fields(value, f"{above}{name}.")
        else:
            yield above + name


def _nests(one: str, other: str) -> bool:
    return f"{one}.".startswith(f"{other}.") or other.startswith(f"{one}.")


def _known(events: Events, store: Store | None) -> dict[Kind, tuple[int, int]]:
    snapshot, found = store.open(shards=[]) if store else None, {}
    for kind in KINDS:
        names, known = list(events.ids(kind).distinct()), 0
        if snapshot:
            side = snapshot.sides[kind]
            rows = side.index.find(Ids.listed(names))
            known = int(np.count_nonzero(side.counts[rows[rows != UNKNOWN]]))
        found[kind] = len(names), known
    return found
