"""Joining a column's parts, in memory or in a memory-mapped scratch file."""

import logging
import mmap
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_log = logging.getLogger("foldin.store")


class Column:
    """The store's own files are not mapped: one that is altered later must change nothing."""

    def __init__(self, dtype: DTypeLike, mapped: bool = False) -> None:
        self._dtype, self._mapped = np.dtype(dtype), mapped
        self._file: IO[bytes] | None = None
        self._spilled = 0
        self._parts: list[NDArray[Any]] = []

    def append(self, part: NDArray[Any]) -> None:
        if self._mapped and len(part):
            try:
                self._file = self._file or TemporaryFile(buffering=0)  # noqa: SIM115
                part.tofile(self._file)
                self._spilled += part.nbytes
                return
            except OSError as error:
                _log.warning("keeping ratings in memory, for want of a scratch file: %s", error)
                self._mapped = False
        self._parts.append(part)

    def whole(self) -> NDArray[Any]:
        start = np.empty(0, self._dtype)
        if self._file:
            with self._file as file:
                if self._spilled:
                    start = np.frombuffer(mmap.mmap(file.fileno(), self._spilled), self._dtype)
        return np.concatenate([start, *self._parts]) if self._parts else start
