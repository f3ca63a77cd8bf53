"""Compiling loops with numba, and spreading them over threads."""

import inspect
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
import numpy as np
from numba.extending import register_jitable

from foldin.arrays import Int64s
from foldin.cores import usable_cores

Function = TypeVar("Function", bound=Callable[..., Any])
Job = TypeVar("Job")
Result = TypeVar("Result")
_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy"}
_WORTH_THREADS, _LONGEST_JOB = 1_500_000, 10_000_000  # nanoseconds
_thread_limit = ContextVar("thread_limit", default=0)


def compiled(function: Function, **options: object) -> Function:
    """Compile on the first call, cache the code on disk, and run without the GIL."""
    # numba's cache watches only the function's own file, and is found by this name.
    function.__qualname__ += f"_{_checksum_of_callees(function.__module__):x}"
    return cast(Function, numba.njit(**_OPTIONS, **options)(function))


def inner(function: Function) -> Function:
    """The same for code that allocates nothing, which spares it counting references."""
    return compiled(function, _nrt=False)


def inlined(function: Function) -> Function:
    """The same, copied into each caller, so that constant arguments cost nothing."""
    return compiled(function, _nrt=False, forceinline=True)


def reordering(function: Function) -> Function:
    """The same again, free to add floats up in any order, and so several at a time."""
    return compiled(function, _nrt=False, fastmath={"reassoc", "contract"})


def also_compiled(function: Function) -> Function:
    """Plain Python, except for a compiled caller. NumPy's large arrays get huge pages."""
    return cast(Function, register_jitable(function))


@cache
def _checksum_of_callees(module: str) -> int:
    """Of the modules from which this one has imported decorated functions, and so on."""
    imported = vars(sys.modules[module]).values()
    homes = {own.__module__ for own in imported if hasattr(own, "__wrapped__")}
    return sum(
        crc32(Path(inspect.getfile(sys.modules[home])).read_bytes(), _checksum_of_callees(home))
        for home in homes - {module}
        if home.startswith("foldin")
    ) % (1 << 32)


def thread_count() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS, unless limited."""
    return _thread_limit.get() or _own_threads()


@cache
def _own_threads() -> int:
    return int(os.environ.get("NUMBA_NUM_THREADS") or usable_cores())


@contextmanager
def threads(count: int) -> Iterator[None]:
    token = _thread_limit.set(count)
    try:
        yield
    finally:
        _thread_limit.reset(token)


def in_parallel(function: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    """Map over threads that live only for this call, which is safe to nest and to fork."""
    if len(jobs) < 2 or (count := thread_count()) == 1:
        return [function(job) for job in jobs]
    with ThreadPoolExecutor(count, initializer=_thread_limit.set, initargs=(count,)) as pool:
        return list(pool.map(function, jobs))


def split_into_jobs(nanoseconds: Int64s) -> list[slice]:
    """Cut a sequence into consecutive slices of about equal cost, as many for each thread."""
    spent = np.cumsum(nanoseconds)
    if not len(spent) or spent[-1] < _WORTH_THREADS:
        return [slice(0, len(spent))]
    jobs = thread_count() * -(-spent[-1] // (thread_count() * _LONGEST_JOB))
    cuts = spent.searchsorted(np.arange(1, jobs) * (spent[-1] // jobs), side="right")
    return [slice(*bounds) for bounds in pairwise(sorted({0, *cuts.tolist(), len(spent)}))]
