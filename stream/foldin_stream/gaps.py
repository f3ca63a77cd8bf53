"""Events that left the ratings topic before they were read, and whether files make up for them."""

from dataclasses import dataclass

import numpy as np

from foldin.arrays import Int64s
from foldin.times import NO_TIME, show_time


@dataclass(frozen=True)
class Gap:
    topic: str
    partitions: list[int]
    since: int  # the time of the latest event before it, or NO_TIME
    until: int  # of the first one after it
    records: int | None  # None: the topic was made again or cut short, and nobody knows

    def is_filled_by(self, backfill_times: Int64s) -> bool:
        """Ratings must reach across the span, or be as many within it as went missing."""
        within = np.count_nonzero((backfill_times >= self.since) & (backfill_times <= self.until))
        if within and backfill_times.max() >= self.until:
            return True
        return bool(self.records and self.since != NO_TIME and within >= self.records)

    def __str__(self) -> str:
        cause = (
            f"{self.topic} was made again or cut short"
            if self.records is None
            else f"{self.records:,} record(s) of {self.topic} expired or were deleted unread"
        )
        partitions = ", ".join(map(str, self.partitions))
        since = "" if self.since == NO_TIME else f"from {show_time(self.since)} "
        span = f"{since}up to {show_time(self.until + 999)}"  # whole seconds that include it
        return f"{cause} (partition {partitions}), so events {span} may be missing"

    @property
    def with_ways_on(self) -> str:
        return (
            f"{self}. Backfill that time with foldin train FILE, "
            "or go on without it after foldin accept-gap"
        )
