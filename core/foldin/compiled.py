"""Compiling loops with numba, and spreading them over threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Any, TypeVar, cast

import numba
import numpy as np

from foldin.arrays import Int64s

Function = TypeVar("Function", bound=Callable[..., Any])
Job = TypeVar("Job")
Result = TypeVar("Result")
_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy"}
_thread_limit = ContextVar("thread_limit", default=0)


def compiled(function: Function) -> Function:
    """Compile on the first call, cache the code on disk, and run without the GIL."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def inner(function: Function) -> Function:
    """The same for code that allocates nothing, which spares it counting references."""
    return cast(Function, numba.njit(**_OPTIONS, _nrt=False)(function))


def inlined(function: Function) -> Function:
    """The same, copied into each caller, so that constant arguments cost nothing."""
    return cast(Function, numba.njit(**_OPTIONS, _nrt=False, forceinline=True)(function))


def reordering(function: Function) -> Function:
    """The same again, free to add floats up in any order, and so several at a time."""
    return cast(
        Function, numba.njit(**_OPTIONS, _nrt=False, fastmath={"reassoc", "contract"})(function)
    )


def thread_count() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS, unless limited."""
    return _thread_limit.get() or int(numba.config.NUMBA_NUM_THREADS)


@contextmanager
def threads(count: int) -> Iterator[None]:
    token = _thread_limit.set(count)
    try:
        yield
    finally:
        _thread_limit.reset(token)


def in_parallel(function: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
    """Map over threads that live only for this call, which is safe to nest and to fork."""
    if len(jobs) < 2 or thread_count() == 1:
        return [function(job) for job in jobs]
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(function, jobs))


def split_by_cost(costs: Int64s, budget: int) -> list[slice]:
    """Cut a sequence into consecutive slices that each cost about `budget`."""
    if costs.sum() <= budget:
        return [slice(0, len(costs))]
    spent = np.cumsum(costs)
    cuts = np.searchsorted(spent, np.arange(budget, spent[-1], budget), side="right")
    return [slice(*bounds) for bounds in pairwise(sorted({0, *cuts.tolist(), len(costs)}))]
