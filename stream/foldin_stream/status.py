"""How the stream is doing, as anyone can tell from Kafka and the store."""

from collections import Counter
from contextlib import closing

import msgspec
from confluent_kafka.admin import AdminClient

from foldin.drift.verdict import Verdict
from foldin.kafka.progress import Progress
from foldin.kafka.reports import latest_report
from foldin.kafka.retry import TIMEOUT, patiently
from foldin.kafka.topics import end_offsets, existing
from foldin.settings import Settings
from foldin.store import Store
from foldin.times import now
from foldin.wire.checkpoint import Checkpoint
from foldin_stream.dead_letters import waiting
from foldin_stream.resuming import survey

_SILENCE = 30_000  # milliseconds


class Worker(msgspec.Struct):
    name: str
    shards: list[int]


class Status(msgspec.Struct):
    model: int | None
    created: str | None
    shards: int
    published_shards: int  # that have all of this model out
    unread_events: int
    unfolded_records: int
    workers: list[Worker]
    dead_letters: dict[str, int]
    gap: str | None
    verdict: Verdict | None  # None: no worker has reported lately


def read_status(settings: Settings, admin: AdminClient) -> Status:
    names, manifest = settings.names, Store(settings.store).current()
    log, report = existing(admin, names.log), latest_report(settings, admin)
    _, onward, gap = survey(settings, admin, manifest)
    ends = end_offsets(admin, existing(admin, names.ratings))
    with closing(Progress(settings, admin)) as progress:
        commits, unfolded = (
            progress.commits(names.fold_group, log),
            progress.lag(names.fold_group, log),
        )
    checkpoints = [Checkpoint.decode(commit.metadata) for commit in commits]
    current = (manifest.store_id, manifest.model, True) if manifest else None
    return Status(
        model=manifest.model if manifest else None,
        created=manifest.created if manifest else None,
        shards=log.partitions,
        published_shards=sum(
            (c.store_id, c.model, c.complete) == current for c in checkpoints if c
        ),
        unread_events=sum(end - mark.offset for mark, end in zip(onward, ends, strict=True)),
        unfolded_records=unfolded,
        workers=_workers(admin, names.fold_group),
        dead_letters=dict(Counter(letter.reason for letter in waiting(settings, admin))),
        gap=gap.with_ways_on if gap else None,
        verdict=report.drift.verdict if report and now() - report.time < _SILENCE else None,
    )


def _workers(admin: AdminClient, group: str) -> list[Worker]:
    found = patiently(
        lambda: admin.describe_consumer_groups([group], request_timeout=TIMEOUT)[group].result()
    )
    workers = (
        Worker(member.client_id, sorted(at.partition for at in member.assignment.topic_partitions))
        for member in found.members
    )
    return sorted(workers, key=lambda worker: worker.shards)
