"""Whether the worker is alive, and whether it is ready. Handed the time, it does no I/O."""

_SLOW_SECONDS = 15.0
_STUCK_SECONDS = 300.0
KAFKA = "kafka"


class Health:
    def __init__(self, parts: list[str], now: float) -> None:
        self._reports: dict[str, tuple[float, str | None]] = dict.fromkeys(parts, (now, "starting"))
        self._kafka_well_since = now

    def report(self, part: str, hindrance: str | None, now: float) -> None:
        """Each part does so after each of its steps. Only those named at the start count."""
        if part in self._reports:
            self._reports[part] = now, hindrance
        if part == KAFKA and hindrance:
            self._kafka_well_since = now

    def against_live(self, now: float) -> list[str]:
        """What a restart could cure. Waiting for Kafka or for a snapshot is not that."""
        return [
            f"{part}: stuck for {now - when:.0f} s"
            for part, (when, _) in self._reports.items()
            if now - max(when, self._kafka_well_since) > _STUCK_SECONDS
        ]

    def against_ready(self, now: float) -> list[str]:
        """Why an event sent now might not be published."""
        return [
            f"{part}: {hindrance or f'held up for {now - when:.0f} s'}"
            for part, (when, hindrance) in self._reports.items()
            if hindrance or now - when > _SLOW_SECONDS
        ]
