"""Dead letters that are still waiting, and giving them another try."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from confluent_kafka.admin import AdminClient

from foldin.errors import InputError
from foldin.kafka.reading import read_all
from foldin.kafka.sending import Sender
from foldin.kafka.topics import check_log, existing
from foldin.settings import Settings
from foldin.store import Store
from foldin.times import now
from foldin.wire.bookmarks import Receipt
from foldin.wire.record import Record
from foldin_stream.bookmarks import read_notes, write_notes
from foldin_stream.events.decoding import Decoder, accepted_scale
from foldin_stream.forwarding import Forwarder

_AT_ONCE = 1000


class Letter:
    """A dead letter, seen as the record that it first was."""

    def __init__(self, record: Record) -> None:
        self._record = record
        # Ours come last, so they win over any of the same name that the event brought.
        self._headers = dict(record.headers() or [])
        self.reason, self.detail = self._header("reason"), self._header("detail")
        self.origin = f"{self.partition()}/{self.offset()}/{self.timestamp()[1]}"

    def topic(self) -> str:
        return self._header("topic")

    def partition(self) -> int:
        return int(self._header("partition"))

    def offset(self) -> int:
        return int(self._header("offset"))

    def timestamp(self) -> tuple[int, int]:
        return self._record.timestamp()[0], int(self._header("timestamp"))

    def key(self) -> bytes | None:
        return self._record.key()

    def value(self) -> bytes | None:
        return self._record.value()

    def headers(self) -> list[tuple[str, bytes | None]] | None:
        return self._record.headers()

    def _header(self, name: str) -> str:
        return (self._headers[f"foldin.{name}"] or b"").decode()


class Replayed(NamedTuple):
    applied: int
    refused: int


def waiting(settings: Settings, admin: AdminClient, reason: str | None = None) -> Iterator[Letter]:
    """Those not yet replayed, each once."""
    receipts = (note for note in read_notes(settings, admin) if isinstance(note, Receipt))
    seen = {origin for receipt in receipts for origin in receipt.origins}
    for record in read_all(settings, admin, existing(admin, settings.names.dead_letters)):
        try:
            letter = Letter(record)
        except (KeyError, ValueError):
            continue  # someone else's record
        if letter.origin not in seen and reason in (None, letter.reason):
            seen.add(letter.origin)
            yield letter


def replay(settings: Settings, admin: AdminClient, reason: str | None) -> Replayed:
    """Check them again, under today's settings. Those that pass enter the log with their stamps."""
    log, manifest = existing(admin, settings.names.log), Store(settings.store).current()
    if manifest:
        check_log(log, manifest)
    elif not settings.scale:
        raise InputError(
            f"{settings.store} has no snapshot and no scale is set: any rating would pass"
        )
    scale, forwarder = accepted_scale(settings, manifest), Forwarder(settings, log.partitions)
    letters, notes, applied, refused = waiting(settings, admin, reason), Sender(settings), 0, 0
    decoder = Decoder(settings)
    while batch := list(islice(letters, _AT_ONCE)):
        events, dead = decoder.decode(batch, scale, now())
        forwarder.forward(events, [])
        still_dead = {id(letter.record) for letter in dead}
        if origins := [letter.origin for letter in batch if id(letter) not in still_dead]:
            write_notes(settings, notes, [Receipt(origins)])
        applied, refused = applied + len(batch) - len(dead), refused + len(dead)
    return Replayed(applied, refused)
