"""Looking at the store and the log to see whether a retrain is due, once or for ever."""

import logging
import math
import time

from confluent_kafka import KafkaException

from foldin.errors import FoldinError, InputError
from foldin.kafka.clients import new_admin
from foldin.kafka.reports import latest_report
from foldin.kafka.retry import explained
from foldin.settings import Settings
from foldin.store import LogPosition, Manifest, Store
from foldin.times import as_time, now
from foldin.wire.log import count_events
from foldin_batch import jobs
from foldin_batch.candidate import Request
from foldin_batch.heartbeat import Heartbeat
from foldin_batch.log_reader import entries_in, unread
from foldin_batch.triggers import Situation, decide

_LOOK_SECONDS = 2.0
_RETRY_SECONDS = 30.0
_log = logging.getLogger("foldin.retrain")


class Lookout:
    """Counts the events since the current snapshot, reading each of them once."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._store = settings, Store(settings.store)
        self._admin = new_admin(settings)
        self._base: LogPosition | None = None
        self._counted_to: LogPosition | None = None
        self._copies = 0

    def look(self) -> tuple[bool, Request]:
        """Whether a retrain is due. The request's trigger says why, or why not."""
        manifest, journal = self._store.current(), self._store.journal
        model = manifest.model if manifest else 0
        attempts = [manifest.created] if manifest else []
        attempts += (rejection.created for rejection in journal.rejections(model))
        ages = [(now() - as_time(created)) / 60_000 for created in attempts]
        situation = Situation(
            ratings=manifest.facts.ratings if manifest else None,
            new_events=self._new_events(manifest),
            age_hours=ages[0] / 60 if manifest else 0,
            idle_minutes=min(ages, default=math.inf),
            drift=journal.drift(model) or self._drift_found(model),
            paused=bool(manifest and journal.is_paused(manifest)),
        )
        due, why = decide(self._settings, situation)
        return due, Request(why, decided_on=model)

    def _drift_found(self, model: int) -> str | None:
        report = latest_report(self._settings, self._admin)
        if report and report.model == model and report.drift.verdict.level == "drift":
            return report.drift.verdict.reason.rstrip(".").replace("In", "in", 1)
        return None

    def _new_events(self, manifest: Manifest | None) -> int:
        if (base := manifest.log if manifest else None) != self._base:
            self._base, self._counted_to, self._copies = base, base, 0
        spans, end = unread(self._settings, self._admin, self._counted_to)
        self._copies += count_events(entries_in(self._settings, spans))
        self._counted_to = end
        return self._copies // 2


def watch(settings: Settings) -> None:
    """Goes on through rejections, lost races and outages. Only wrong settings end it."""
    lookout: Lookout | None = Lookout(settings)
    heartbeat = Heartbeat(settings)
    _log.info("watching %s for reasons to retrain", settings.names.log)
    while True:
        try:
            lookout = lookout or Lookout(settings)
            due, request = lookout.look()
            heartbeat.say(due, request.trigger)
            if due:
                _log.info("retraining: %s", request.trigger)
                model = jobs.retrain(settings, lambda _: None, request).model
                _log.info("promoted model %d", model, extra={"model": model})
        except InputError:
            raise
        except jobs.NotPromotedError as error:
            _log.warning("%s", error)
        except (FoldinError, KafkaException) as error:
            _log.error(
                "%s", explained(error.args[0]) if isinstance(error, KafkaException) else error
            )
            heartbeat.say(False, "its last try failed; its log says why")
            lookout = None
            time.sleep(_RETRY_SECONDS)
        time.sleep(_LOOK_SECONDS)
