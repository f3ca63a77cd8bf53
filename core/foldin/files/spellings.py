"""Numbers and dates as people write them. The rest of a column may settle what one cell cannot."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

from foldin.errors import InputError
from foldin.times import NO_TIME, as_time

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_PERHAPS_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d{4}")
_DAY_AND_CLOCK = re.compile(
    r"(?P<day>.+?)(?:[ T,]+(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?)"
    r"\s?(?P<half>[AP]M)? ?(?:Z|UTC|GMT)?(?P<offset>[-+]\d\d(?::?\d\d)?)?)?",
    re.IGNORECASE,
)
_PLAIN_DAYS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def number_reader(column: Sequence[str]) -> Callable[[str], float]:
    marks = {m for text in column if not _PERHAPS_THOUSANDS.fullmatch(text) for m in text}
    doubtful = ({"."} if "," in marks else {","}) | ({","} if "." in marks else set())

    def read(text: str) -> float:
        if not text:
            return math.nan
        if not NUMBER.fullmatch(text):
            raise InputError(f"the rating {text!r:.40} is not a finite number")
        if _PERHAPS_THOUSANDS.fullmatch(text) and text[-4] in doubtful:
            raise InputError(
                f"the rating {text!r} may have decimals or thousands; write ratings with a "
                "decimal point and without separators of thousands"
            )
        return float(text.replace(",", "."))

    return read


def time_reader(column: Sequence[str]) -> Callable[[str], int]:
    pairs = ((int(found[1]), int(found[2])) for found in map(_YEAR_LAST.match, column) if found)
    order = next(("%d %m %Y" if a > b else "%m %d %Y" for a, b in pairs if max(a, b) > 12), None)

    def read(text: str) -> int:
        if not text:
            return NO_TIME
        with suppress(InputError):
            return as_time(text)
        if not order and (found := _YEAR_LAST.match(text)) and int(found[1]) != int(found[2]):
            raise InputError(
                f"the date {text!r:.40} may have its day or its month first; write it as YYYY-MM-DD"
            )
        with suppress(ValueError):
            return as_time(_in_iso(text, order or "%d %m %Y"))
        raise InputError(f"{text!r:.40} is not a time; write it as YYYY-MM-DD or in epoch seconds")

    return read


def _in_iso(text: str, order: str) -> str:
    if not (parts := _DAY_AND_CLOCK.fullmatch(text)):
        raise ValueError(text)
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].upper() == "PM")
    return f"{_day(parts['day'], order)}T{hour:02}{parts['rest'] or ''}{parts['offset'] or ''}"


@lru_cache(1 << 14)
def _day(text: str, order: str) -> str:
    for form in (order, *_PLAIN_DAYS):
        with suppress(ValueError):
            return datetime.strptime(re.sub(r"[-/., ]+", " ", text), form).date().isoformat()
    raise ValueError(text)
