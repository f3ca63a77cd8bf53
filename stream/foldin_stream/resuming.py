"""Where intake goes on reading, and what it would miss by doing so."""

import logging
from functools import partial
from typing import NamedTuple

from confluent_kafka.admin import AdminClient
from msgspec.structs import replace

from foldin.arrays import Int64s
from foldin.events import partitions_of
from foldin.kafka.reading import read_spans
from foldin.kafka.registry import outlasting_outages
from foldin.kafka.sending import Sender
from foldin.kafka.topics import Topic, end_offsets, existing, start_offsets
from foldin.settings import Settings
from foldin.store import Manifest, Store
from foldin.times import NO_TIME, now
from foldin.wire.bookmarks import Bookmark
from foldin_stream.bookmarks import read_bookmarks, write_notes
from foldin_stream.events.decoding import ANY_SCALE, Decoder
from foldin_stream.gaps import Gap

_FIRST_RECORDS = 100  # among which to look for a partition's first event
_log = logging.getLogger("foldin.intake")


class Survey(NamedTuple):
    read: list[Bookmark]  # for each partition, how far it has been read
    onward: list[Bookmark]  # and where reading can go on
    gap: Gap | None  # between the two, unless trained files fill it


def survey(settings: Settings, admin: AdminClient, manifest: Manifest | None) -> Survey:
    ratings, log = existing(admin, settings.names.ratings), existing(admin, settings.names.log)
    # In this order, other workers' progress cannot look like a gap.
    starts = start_offsets(admin, ratings)
    saved = read_bookmarks(settings, admin, ratings, log)
    ends = end_offsets(admin, ratings)

    files_end = manifest.facts.newest_time if manifest and not manifest.log else NO_TIME
    file_rows = manifest.facts.file_rows if manifest else 0
    unread = Bookmark(0, ratings.id, log.id, 0, files_end, file_rows)
    # With no snapshot, the model's history simply begins with the earliest event.
    read = [
        saved.get(at) or replace(unread, partition=at, offset=0 if manifest else start)
        for at, start in enumerate(starts)
    ]
    remade = [m for m in read if m.topic_id != ratings.id or m.offset > ends[m.partition]]
    broken = [mark for mark in read if mark in remade or mark.offset < starts[mark.partition]]
    if not broken:
        return Survey(read, read, None)

    onward = [
        replace(mark, topic_id=ratings.id, offset=start) if mark in broken else mark
        for mark, start in zip(read, starts, strict=True)
    ]
    partitions, since = [mark.partition for mark in broken], min(mark.time for mark in broken)
    until, sent = _first_times(settings, admin, ratings, starts, partitions)
    expired = None if remade else sum(starts[mark.partition] - mark.offset for mark in broken)
    gap = Gap(
        ratings.name, partitions, since, until if until >= since else max(since, sent), expired
    )
    if manifest:
        rows, times = _file_rows(Store(settings.store), manifest)
        began_in_time = saved.keys().isdisjoint(partitions) and (times >= until).any()
        if began_in_time or gap.is_filled_by(times[rows >= min(m.file_rows for m in broken)]):
            _log.info("%s no longer has all its events, but trained files cover them", ratings.name)
            return Survey(read, onward, None)
    return Survey(read, onward, gap)


def accept_gap(settings: Settings, admin: AdminClient) -> Gap | None:
    """Move the bookmarks past the gap, if there is one."""
    _, onward, gap = survey(settings, admin, Store(settings.store).newest_readable())
    if gap:
        write_notes(settings, Sender(settings), [onward[at] for at in gap.partitions])
    return gap


def _first_times(
    settings: Settings, admin: AdminClient, ratings: Topic, starts: list[int], broken: list[int]
) -> tuple[int, int]:
    """From when on the topic is whole again: an event's own time, and when it was sent."""
    ends, present = end_offsets(admin, ratings, committed=True), now()
    spans = {at: range(start, ends[at])[:_FIRST_RECORDS] for at, start in enumerate(starts)}
    firsts: dict[int, tuple[int, int]] = {}
    decode = Decoder(settings).decode
    for record in read_spans(settings, ratings.name, spans):
        if record.partition() not in firsts:
            events, _ = outlasting_outages(partial(decode, [record], ANY_SCALE, present))
            for time in events.times.tolist():
                firsts[record.partition()] = time, record.timestamp()[1]
    # A partition that has lost nothing since it was made is whole from the topic's first event on.
    earliest = min(firsts.values(), default=(present, present))
    return max(firsts.get(at, (present, present)) if starts[at] else earliest for at in broken)


def _file_rows(store: Store, manifest: Manifest) -> tuple[Int64s, Int64s]:
    """The number and the time of each stored rating that came from a file."""
    history = store.open(manifest, mapped=True).sides["user"].history
    from_files = partitions_of(history.origins) < 0
    return history.origins[from_files] >> 1, history.times[from_files]
