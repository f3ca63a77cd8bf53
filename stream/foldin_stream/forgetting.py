"""Forgetting users by command. It goes straight to the log, whatever form events have."""

from confluent_kafka.admin import AdminClient

from foldin.events import Events, Forgets
from foldin.kafka.topics import check_log, existing
from foldin.settings import Settings
from foldin.store import Store
from foldin_stream.forwarding import Forwarder


def forget(settings: Settings, admin: AdminClient, forgets: Forgets) -> None:
    log = existing(admin, settings.names.log)
    if manifest := Store(settings.store).current():
        check_log(log, manifest)
    Forwarder(settings, log.partitions).forward(Events.forgetting(forgets), [])
