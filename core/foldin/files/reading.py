"""Reading portions, and the checks that need all of them."""

from collections.abc import Callable, Sequence
from typing import Any

from foldin.arrays import Floats
from foldin.compiled import in_parallel
from foldin.errors import InputError
from foldin.files import jester
from foldin.files.columns import Columns
from foldin.files.portions import Portion, Reading, portions_of
from foldin.places import Location
from foldin.ratings import Ratings
from foldin.recipe import Recipe
from foldin.scale import Scale, check_scale, outside, plausible_scale


def read_ratings(
    *paths: Location | Sequence[Location], columns: Columns = None, scale: Scale | None = None
) -> Ratings:
    """Read files or folders, local or at s3://, or "-" for standard input: see docs/files.md.

    Args:
        columns: Those without a usual name, such as {"user": "buyer", "rating": 3}.
        scale: The lowest and highest rating to accept. None refuses only wild ones.
    """
    listed: list[Any] = [
        own for path in paths for own in (path if isinstance(path, list | tuple) else [path])
    ]
    return read_files(listed, columns, Recipe().changed(scale=scale).scale).ratings


def read_files(paths: Sequence[Location], columns: Columns, scale: Scale | None) -> Reading:
    portions = portions_of(paths, columns)
    reading = read_portions(portions, scale)
    refuse_clashing_users(reading.columns)
    if not scale:
        values = reading.ratings.values
        refuse_wild(values, values, lambda bounds: read_portions(portions, bounds))
    return reading


def read_portions(portions: Sequence[Portion], scale: Scale | None) -> Reading:
    parts = in_parallel(lambda portion: portion.read(scale), portions)
    ratings = Ratings.joined([part.ratings for part in parts])
    return Reading(ratings, [names for part in parts for names in part.columns])


def refuse_wild(values: Floats, sample: Floats, read_again: Callable[[Scale], object]) -> None:
    """Only all the files together show what is wild. A second reading finds its line."""
    if (scale := plausible_scale(sample)) and outside(values, scale).any():
        read_again(scale)
        check_scale(values, scale)


def refuse_clashing_users(columns: list[dict[str, str]]) -> None:
    if columns.count(jester.NAMES) > 1:
        raise InputError("each Jester matrix numbers its users from 1; join them into one file")
