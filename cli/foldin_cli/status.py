"""Printing how the stream is doing."""

import msgspec

from foldin.kafka.clients import new_admin
from foldin.settings import Settings
from foldin_cli.terminal import printable
from foldin_stream.status import Status, read_status


def print_status(settings: Settings, as_json: bool) -> None:
    status = read_status(settings, new_admin(settings))
    if as_json:
        print(msgspec.json.encode(status).decode())
        return
    for label, lines in _sections(status, settings.store).items():
        for number, line in enumerate(lines):
            print(f"{'' if number else label:14}{printable(line)}")


def _sections(status: Status, store: str) -> dict[str, list[str]]:
    published = f"published on {status.published_shards} of {status.shards} shards"
    model = f"{status.model}, made {status.created}, {published}"
    unread, unfolded, verdict = status.unread_events, status.unfolded_records, status.verdict
    workers = [f"{w.name}: shards {' '.join(map(str, w.shards)) or 'none'}" for w in status.workers]
    letters = [f"{count:,} {reason}" for reason, count in sorted(status.dead_letters.items())]
    return {
        "Model": [model if status.model else f"none in {store}: run foldin train or retrain"],
        "Verdict": [f"{verdict.level.replace('_', ' ')}. {verdict.reason}"] if verdict else [],
        "Lag": [f"{unread:,} event(s) to read, {unfolded:,} log record(s) to fold"],
        "Workers": workers or ["none: run foldin stream"],
        "Dead letters": letters or ["none"],
        "Gap": [status.gap] if status.gap else [],
    }
