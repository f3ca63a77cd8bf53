"""Telling the dashboard what the retrainer is doing, also in the middle of a long sweep."""

import time
from threading import Thread

from foldin.kafka.sending import Announcer
from foldin.settings import Settings
from foldin.times import now
from foldin.wire.stats import Retrainer, encode_stats

_EVERY_SECONDS = 10.0


class Heartbeat:
    def __init__(self, settings: Settings) -> None:
        self._topic, self._announcer = settings.names.stats, Announcer(settings)
        self._news = False, "starting"
        Thread(target=self._repeat, daemon=True).start()

    def say(self, training: bool, why: str) -> None:
        if (training, why) != self._news:
            self._news = training, why
            self._send()

    def _send(self) -> None:
        self._announcer.announce(self._topic, encode_stats(Retrainer(now(), *self._news)))

    def _repeat(self) -> None:
        while True:
            time.sleep(_EVERY_SECONDS)
            self._send()
