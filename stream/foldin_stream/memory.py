"""Keeping a long-running worker's memory level."""

import ctypes
import gc

_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_libc, "malloc_trim")


def prepare_memory() -> None:
    # Batches hold many objects and no cycles: by default the collector would keep scanning them.
    gc.freeze()
    gc.set_threshold(100_000)
    if _IS_GLIBC:
        _libc.mallopt(_M_ARENA_MAX, 1)  # or each thread's heap stays as large as it ever was


def give_back_memory() -> None:
    gc.collect()  # a rare cycle can hold large arrays, which the threshold ignores
    if _IS_GLIBC:
        _libc.malloc_trim(0)
