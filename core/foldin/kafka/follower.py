"""Following something on a thread of its own, through outages."""

import logging
from abc import ABC, abstractmethod
from threading import Event, Thread

from confluent_kafka import KafkaException

from foldin.errors import FoldinError
from foldin.kafka.retry import explained

_RETRY_SECONDS = 2.0
_log = logging.getLogger("foldin.kafka")


class Follower(ABC):
    trouble: str | None = None

    def __init__(self) -> None:
        self._stop = Event()
        self._thread = Thread(target=self._keep_following, daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join(_RETRY_SECONDS)

    @abstractmethod
    def _follow(self) -> None:
        """Until stopped, or until there is a reason to start again. Clears `trouble`."""

    def _keep_following(self) -> None:
        try:
            while not self._stop.is_set():
                try:
                    self._follow()
                except (FoldinError, KafkaException) as error:
                    trouble = (
                        explained(error.args[0])
                        if isinstance(error, KafkaException)
                        else str(error)
                    )
                    if trouble != self.trouble:
                        _log.warning("%s", trouble)
                    self.trouble = trouble
                    self._stop.wait(_RETRY_SECONDS)
        finally:
            self.trouble = "a fault in foldin has stopped the updates: see the log"
