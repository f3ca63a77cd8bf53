"""How far the input has been read, kept where it cannot expire."""

import msgspec


class Bookmark(msgspec.Struct, tag="read", frozen=True):
    """Everything before `offset` of this partition is in the log or is a dead letter."""

    partition: int
    topic_id: str
    log_id: str
    offset: int
    time: int  # of the latest event so far
    file_rows: int  # that the store had by then; only later ones can be a backfill

    def is_past(self, other: "Bookmark | None") -> bool:
        if other is None:
            return True
        same_topics = (self.topic_id, self.log_id) == (other.topic_id, other.log_id)
        return same_topics and self.offset > other.offset


class Receipt(msgspec.Struct, tag="replayed", frozen=True):
    """These dead letters are now in the log."""

    origins: list[str]


decode_note = msgspec.json.Decoder(Bookmark | Receipt).decode


def encode_note(note: Bookmark | Receipt) -> tuple[str, bytes]:
    key = f"read:{note.partition}" if isinstance(note, Bookmark) else f"replayed:{note.origins[0]}"
    return key, msgspec.json.encode(note)
