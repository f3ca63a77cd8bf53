"""How many cores this process can keep busy."""

import math
import os
from contextlib import suppress
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")  # in a container, its own
_LIMIT_FILES = ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]  # version 2, and 1


def usable_cores(cgroup: Path = _CGROUP) -> int:
    """Those that it may run on or, if that is less, its container's CPU limit."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    for names in _LIMIT_FILES:
        with suppress(OSError, ValueError):  # no limit reads as "max"
            quota, period = map(int, " ".join((cgroup / n).read_text() for n in names).split())
            cores = min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores
