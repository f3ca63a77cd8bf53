"""Between NumPy and Arrow by their buffers. Arrow's own conversions import pandas if they can."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Array = Any


def from_numbers(numbers: NDArray[Any]) -> Array:
    """A matrix becomes a list for each row."""
    flat = numbers.ravel()
    kind, buffers = pa.from_numpy_dtype(flat.dtype), [None, pa.py_buffer(flat)]
    values = pa.Array.from_buffers(kind, len(flat), buffers)
    if numbers.ndim == 1:
        return values
    return pa.FixedSizeListArray.from_arrays(values, numbers.shape[1])


def from_texts(texts: Sequence[str]) -> Array:
    encoded = list(map(str.encode, texts))
    starts = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = map(pa.py_buffer, (starts, b"".join(encoded)))
    return pa.LargeStringArray.from_buffers(len(encoded), *buffers)


def to_numbers(array: Array) -> NDArray[Any]:
    """A view that cannot be written to."""
    if pa.types.is_fixed_size_list(array.type):
        return to_numbers(array.values).reshape(len(array), -1)
    return np.from_dlpack(array)
