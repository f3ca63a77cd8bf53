"""A value as a run of small byte strings, so that Java never needs room for a whole part."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from foldin.errors import FoldinError

_BYTES = 1 << 20


class _Head(NamedTuple):
    pickled: bytes
    sizes: list[int]


def attempt(make: Callable[[], Any]) -> Any:
    """A user's error becomes a value: Spark would retry it, and bury it in stack traces."""
    try:
        return make()
    except FoldinError as error:
        return error


def outcome(value: Any) -> Any:
    if isinstance(value, FoldinError):
        raise value
    return value


def cut(value: object) -> Iterator[Any]:
    arrays: list[pickle.PickleBuffer] = []
    pickled = pickle.dumps(value, protocol=5, buffer_callback=arrays.append)
    views = [array.raw() for array in arrays]
    yield _Head(pickled, [len(view) for view in views])
    for view in views:
        for start in range(0, len(view), _BYTES):
            yield bytes(view[start : start + _BYTES])


def mended(chunks: Iterable[Any]) -> Any:
    rest = iter(chunks)
    head = next(rest)
    arrays = [np.empty(size, np.uint8).data for size in head.sizes]
    spaces = (array[at : at + _BYTES] for array in arrays for at in range(0, len(array), _BYTES))
    for space, chunk in zip(spaces, rest, strict=True):
        space[:] = chunk
    return outcome(pickle.loads(head.pickled, buffers=arrays))
