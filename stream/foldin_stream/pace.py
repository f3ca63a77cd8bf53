"""How many vectors of a new model may go into the next transaction."""

_FEW = 2_500  # a lone rating waits behind no more than this many


class Pace:
    """At most `rate` a second, after a first second's worth."""

    def __init__(self, rate: int) -> None:
        self._rate, self._saved, self._time = rate, float(rate), 0.0

    def ready(self, now: float) -> bool:
        return self._allowed(now) >= min(_FEW, self._rate / 10 + 0.9)

    def take(self, now: float, fresh_events: int) -> int:
        """A large batch is matched, so that a busy stream does not starve the swap either."""
        allowed = self._allowed(now)
        taken = min(int(allowed), max(_FEW, fresh_events))
        self._saved, self._time = allowed - taken, now
        return taken

    def _allowed(self, now: float) -> float:
        return min(self._rate, self._saved + (now - self._time) * self._rate)
