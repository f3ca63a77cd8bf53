"""What there is to know about some ratings' values, in a form that adds up over parts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldin.arrays import Floats

_SAMPLE = 100_000


class Tally(NamedTuple):
    size: int = 0
    mean: float = 0.0
    variance: float = 0.0
    extremes: Floats = np.empty(0, np.float32)
    sample: Floats = np.empty(0, np.float32)

    @classmethod
    def of(cls, values: Floats) -> "Tally":
        """Deletes do not count."""
        if (deleted := np.isnan(values)).any():
            values = values[~deleted]
        if not len(values):
            return cls()
        mean = values.mean(dtype=np.float64)
        parts = np.array_split(values, len(values) // _SAMPLE + 1)  # which stay in the cache
        variance = sum(np.square(part - mean).sum() for part in parts) / len(values)
        extremes, sample = np.array([values.min(), values.max()]), _thinned(values, _SAMPLE)
        return cls(len(values), float(mean), float(variance), extremes, sample)

    @classmethod
    def joined(cls, parts: Sequence["Tally"]) -> "Tally":
        if not (size := sum(part.size for part in parts)):
            return cls()
        mean = sum(part.size * part.mean for part in parts) / size
        squares = sum(part.size * (part.variance + (part.mean - mean) ** 2) for part in parts)
        extremes = np.sort(np.concatenate([part.extremes for part in parts]))[[0, -1]]
        samples = [_thinned(part.sample, part.size * _SAMPLE // size + 1) for part in parts]
        return cls(size, mean, squares / size, extremes, np.concatenate(samples))

    @property
    def deviation(self) -> float:
        """1 for constant ratings."""
        return float(self.variance**0.5) if np.ptp(self.extremes) else 1.0


def _thinned(values: Floats, most: int) -> Floats:
    if len(values) <= most:
        return values
    return values[np.linspace(0, len(values) - 1, most, dtype=np.int64)]
