"""Writing events to the log, and dead letters to their topic."""

from foldin.events import Events
from foldin.kafka.sending import Sender, send
from foldin.settings import Settings
from foldin.wire.log import pack
from foldin_stream.events.decoding import DeadLetter

_ANY_SIZE = 1_000_000_000  # the most that librdkafka allows


class Forwarder:
    def __init__(self, settings: Settings, shards: int, **required: object) -> None:
        self._names, self._shards = settings.names, shards
        self._log = Sender(settings, **required)
        # Kafka's limit is on compressed size, so what came in compressed must go out so.
        self._letters = Sender(
            settings, compression_codec="zstd", message_max_bytes=_ANY_SIZE, **required
        )

    def forward(self, events: Events, dead: list[DeadLetter]) -> None:
        """Return once Kafka has them all."""
        self.start(events, dead)
        self.finish()

    def start(self, events: Events, dead: list[DeadLetter], sent: int = 0) -> None:
        for shard, data in pack(events, self._shards, sent):
            send(self._log.producer, self._names.log, [(None, data)], shard)
        for letter in dead:
            original = [(letter.record.key(), letter.record.value())]
            send(self._letters.producer, self._names.dead_letters, original, headers=letter.headers)

    def finish(self) -> None:
        """Wait until Kafka has all that was started. After one failure, it always fails."""
        self._log.flush()
        self._letters.flush()
