"""Printing dead letters, and what came of replaying them."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import get_args

from foldin.errors import InputError
from foldin.kafka.clients import new_admin
from foldin.settings import Settings
from foldin.times import show_time
from foldin.wire.ratings import Reason
from foldin_cli.terminal import printable, say
from foldin_stream import dead_letters
from foldin_stream.dead_letters import Letter

_SHOWN_BYTES = 200


def run_dlq(settings: Settings, reason: str | None, replay: bool, as_json: bool) -> None:
    if reason not in (None, *get_args(Reason)):
        raise InputError(f"--reason must be one of {', '.join(get_args(Reason))}")
    admin = new_admin(settings)
    if replay:
        applied, refused = dead_letters.replay(settings, admin, reason)
        print(f"Replayed {applied:,} event(s). {refused:,} are still invalid and stay listed.")
    elif reason or as_json:
        for letter in dead_letters.waiting(settings, admin, reason):
            print(_as_json(letter) if as_json else _as_lines(letter))
    else:
        _print_summary(dead_letters.waiting(settings, admin))


def _print_summary(letters: Iterable[Letter]) -> None:
    counts, latest = Counter[str](), {}
    for letter in letters:
        counts[letter.reason] += 1
        latest[letter.reason] = letter
    if not counts:
        print("There are no dead letters.")
        return
    print(f"{'Reason':14} {'Count':>9}  Latest")
    for reason, count in counts.most_common():
        print(f"{printable(reason):14} {count:9,}  {_when_and_why(latest[reason])}")
    say("--reason NAME lists them, and --replay checks them again under the present settings.")


def _when_and_why(letter: Letter) -> str:
    return f"{show_time(letter.timestamp()[1])}  {printable(letter.detail)}"


def _as_lines(letter: Letter) -> str:
    value = letter.value() or b""
    shown = printable(value[:_SHOWN_BYTES].decode(errors="backslashreplace"))
    rest = f"... ({len(value):,} bytes)" if len(value) > _SHOWN_BYTES else ""
    place = f"partition {letter.partition()}, offset {letter.offset()}"
    return f"{_when_and_why(letter)}\n  {place}: {shown}{rest}"


def _as_json(letter: Letter) -> str:
    key, value = (
        None if data is None else data.decode(errors="backslashreplace")
        for data in (letter.key(), letter.value())
    )
    place = {"partition": letter.partition(), "offset": letter.offset()}
    cause = {"reason": letter.reason, "detail": letter.detail}
    return json.dumps(
        cause | place | {"timestamp": letter.timestamp()[1], "key": key, "value": value}
    )
