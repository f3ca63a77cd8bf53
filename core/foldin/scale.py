"""Keeping out ratings that are off the scale: a single wild one spoils a whole model."""

import numpy as np

from foldin.arrays import Bools, Floats
from foldin.errors import InputError

Scale = tuple[float, float]
_SAMPLE = 100_000
_WILD = 10  # times the width of the middle nine tenths
_FEW = range(5, 20)  # ratings, whose middle may be narrow by chance


def plausible_scale(values: Floats) -> Scale | None:
    """Generous bounds from the ratings themselves, unless nearly all of them are equal."""
    sample = values[:: len(values) // _SAMPLE + 1]
    sample = np.sort(sample[~np.isnan(sample)])
    if not len(sample):
        return None
    few = len(sample) in _FEW
    cut = 1 if few else len(sample) // 20
    low, high = float(sample[cut]), float(sample[-1 - cut])
    width = max(high - low, -low, high, 1) if few else high - low
    return (low - _WILD * width, high + _WILD * width) if width else None


def outside(values: Floats, scale: Scale | None) -> Bools:
    low, high = scale or (-np.inf, np.inf)
    return (values < low) | (values > high)


def check_scale(values: Floats, scale: Scale | None) -> None:
    if not scale or not len(values):
        return
    within = scale[0] <= values[values.argmin()] and values[values.argmax()] <= scale[1]
    if not within and (wild := outside(values, scale)).any():  # a delete hides the extremes
        raise InputError(off_scale(values[wild.argmax()], scale))


def off_scale(value: float, scale: Scale) -> str:
    return (
        f"the rating {value:g} is outside {scale[0]:g} to {scale[1]:g}; if it is right, set scale"
    )
