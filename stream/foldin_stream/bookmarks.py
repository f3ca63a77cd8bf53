"""Reading and writing the topic of bookmarks and receipts."""

from collections.abc import Iterable, Iterator
from contextlib import closing

from confluent_kafka.admin import AdminClient

from foldin.kafka.progress import Progress
from foldin.kafka.reading import read_all
from foldin.kafka.sending import Sender, send
from foldin.kafka.topics import Topic, existing
from foldin.settings import Settings
from foldin.wire.bookmarks import Bookmark, Receipt, decode_note, encode_note


def read_notes(settings: Settings, admin: AdminClient) -> Iterator[Bookmark | Receipt]:
    for record in read_all(settings, admin, existing(admin, settings.names.bookmarks)):
        if value := record.value():
            yield decode_note(value)


def write_notes(settings: Settings, sender: Sender, notes: Iterable[Bookmark | Receipt]) -> None:
    send(sender.producer, settings.names.bookmarks, map(encode_note, notes), 0)
    sender.flush()


def read_bookmarks(
    settings: Settings, admin: AdminClient, ratings: Topic, log: Topic
) -> dict[int, Bookmark]:
    """By partition. What went into an earlier log is lost with it, and counts as unread."""
    notes = read_notes(settings, admin)
    marks = {note.partition: note for note in notes if isinstance(note, Bookmark)}
    # The group's commits carry bookmarks too. They may be fresher, but they expire.
    with closing(Progress(settings, admin)) as progress:
        commits = progress.commits(settings.names.intake_group, ratings)
    for note in (decode_note(commit.metadata) for commit in commits if commit.metadata):
        if isinstance(note, Bookmark) and note.is_past(marks.get(note.partition)):
            marks[note.partition] = note
    return {at: mark for at, mark in marks.items() if mark.log_id == log.id}
