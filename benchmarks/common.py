"""The data and the reporting that the benchmarks share."""

import statistics

from foldin.ratings import Ratings
from foldin.synthetic import synthetic_ratings

USERS, ITEMS, RATINGS = 69_878, 10_677, 10_000_000  # the shape of MovieLens 10M


def trained_and_later(later: int, scale: float = 1.0) -> tuple[Ratings, Ratings]:
    """10M synthetic ratings, or a share of that size, and some more from the same source."""
    count = int(RATINGS * scale)
    ratings = synthetic_ratings(int(USERS * scale**0.5), int(ITEMS * scale**0.5), count + later)
    return ratings[:count], ratings[count:]


def spread(figures: list[float], form: str) -> str:
    """The median, and the range in brackets."""
    low, middle, high = min(figures), statistics.median(figures), max(figures)
    return f"{middle:{form}} ({low:{form}} to {high:{form}})"
