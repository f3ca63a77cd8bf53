"""Dropping old snapshots, and the part of the log that no kept snapshot needs."""

from contextlib import closing

from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from foldin.kafka.progress import Progress
from foldin.kafka.retry import TIMEOUT
from foldin.kafka.topics import existing
from foldin.settings import Settings
from foldin.store import Manifest, Store
from foldin.wire.checkpoint import Checkpoint


def oldest_kept(settings: Settings, current: Manifest) -> int:
    return max(1, current.model - settings.keep_snapshots + 1)


def trim_log(settings: Settings, admin: AdminClient, current: Manifest) -> None:
    """Never past the published model, so that retraining a copy of a store harms no one."""
    log = existing(admin, settings.names.log)
    with closing(Progress(settings, admin)) as progress:
        commits = progress.commits(settings.names.fold_group, log)
    published = [
        found.model if found and found.store_id == current.store_id else 0
        for found in (Checkpoint.decode(commit.metadata) for commit in commits)
    ]
    if model := min(oldest_kept(settings, current), *published):
        position = Store(settings.store).manifest(model).log
        if position and position.topic_id == log.id:
            ends = [TopicPartition(log.name, *end) for end in enumerate(position.offsets)]
            for deleted in admin.delete_records(ends, request_timeout=TIMEOUT).values():
                deleted.result()
