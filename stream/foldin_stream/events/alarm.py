"""Noticing that nearly every record is refused, which is seldom the records' fault."""

import re
from collections import Counter
from collections.abc import Sequence

from foldin_stream.events.decoding import DeadLetter

_FEWEST, _SHARE = 20, 0.9
_QUIET_SECONDS = 60.0


def misconfiguration(records: int, dead: Sequence[DeadLetter]) -> str | None:
    if not dead or len(dead) < _SHARE * records:
        return None
    # A detail begins with its field.
    causes = [(error.reason, re.split("[: ]", error.detail)[0]) for _, error in dead]
    usual = dead[causes.index(Counter(causes).most_common(1)[0][0])].error
    return (
        f"{len(dead):,} of {records:,} records are invalid, so the settings most likely do not "
        f"fit the topic. The usual cause: {usual.detail!r} ({usual.reason})"
    )


class Alarm:
    """Handed the time, it does no I/O."""

    def __init__(self) -> None:
        self._records, self._quiet_until = 0, 0.0
        self._dead: list[DeadLetter] = []

    def note(self, records: int, dead: Sequence[DeadLetter], now: float) -> str | None:
        """What to say, at most once a minute."""
        self._records += records
        self._dead += dead
        if self._records < _FEWEST:
            return None
        message = now >= self._quiet_until and misconfiguration(self._records, self._dead)
        self._records, self._dead = 0, []
        if message:
            self._quiet_until = now + _QUIET_SECONDS
        return message or None
