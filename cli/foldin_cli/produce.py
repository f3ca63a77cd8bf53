"""Sending ratings as events."""

from foldin.kafka.clients import new_admin
from foldin.kafka.producing import require_own_format
from foldin.kafka.provision import ensure_ratings
from foldin.kafka.sending import Sender, send
from foldin.ratings import Ratings
from foldin.settings import Settings
from foldin.wire.ratings import encode_events
from foldin_cli.terminal import counted

_AT_ONCE = 50_000


class RatingsProducer:
    def __init__(self, settings: Settings) -> None:
        require_own_format(settings)
        self._topic, self._sender = settings.names.ratings, Sender(settings)
        ensure_ratings(new_admin(settings), settings.names)

    def send(self, ratings: Ratings, show_progress: bool = False) -> None:
        """Return once Kafka has them all."""
        starts = range(0, len(ratings), _AT_ONCE)
        for start in counted(starts, len(starts), "Sending") if show_progress else starts:
            events = encode_events(ratings[start : start + _AT_ONCE])
            send(self._sender.producer, self._topic, events)
        self._sender.flush()
