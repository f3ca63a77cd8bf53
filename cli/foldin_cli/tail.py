"""Printing the factors topic."""

import json
import sys
from contextlib import closing

import msgspec

from foldin.kafka.clients import new_admin, new_consumer
from foldin.kafka.reading import assign_at, receive
from foldin.kafka.topics import end_offsets, existing, start_offsets
from foldin.settings import Settings
from foldin.wire.factors import decode_update
from foldin_cli.terminal import printable, say


def print_updates(settings: Settings, from_start: bool, limit: int | None, as_json: bool) -> None:
    topic = existing(admin := new_admin(settings), settings.names.factors)
    if from_start:
        starts = start_offsets(admin, topic)
    else:
        starts = end_offsets(admin, topic, committed=True)
        say(f"Waiting for updates on {topic.name}; --from-start shows earlier ones.")
    left = limit or sys.maxsize
    with closing(new_consumer(settings, settings.names.reader_group)) as consumer:
        assign_at(consumer, {topic.name: starts})
        while left:
            for message in receive(consumer, min(left, 1000), wait=0.2):
                print((_as_json if as_json else _summary)(message.key() or b"", message.value()))
                left -= 1
            sys.stdout.flush()


def _as_json(key: bytes, value: bytes | None) -> str:
    if value:
        return msgspec.json.encode(decode_update(value)).decode()
    kind, _, name = key.decode().partition(":")
    return json.dumps({"kind": kind, "id": name, "deleted": True})


def _summary(key: bytes, value: bytes | None) -> str:
    name = printable(key.decode())
    if not value:
        return f"{name:20} deleted"
    update = decode_update(value)
    numbers = ", ".join(f"{number:6.3f}" for number in update.vector[:3])
    return f"{name:20} model {update.model}  {update.ratings:5} rating(s)  [{numbers}, ...]"
