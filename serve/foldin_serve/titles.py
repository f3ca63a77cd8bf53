"""Items' titles, from a file whose lines begin with an id and a title."""

import csv
import io

from foldin.errors import InputError
from foldin.files.layout import SEPARATORS
from foldin.places import failing_as, place


def read_titles(location: str) -> dict[str, str]:
    """A header does no harm: it names an item that nobody rates."""
    with failing_as(f"read {location}", InputError):
        data = place(location).read_bytes()
    try:
        text = data.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise InputError(f"{location} is not UTF-8: save it as that") from None
    first = text.partition("\n")[0]
    if not (found := [separator for separator in SEPARATORS if separator in first]):
        raise InputError(f"{location}: expected lines of id and title, not {first!r:.80}")
    separator = min(found, key=first.index)
    if separator == "::":
        rows = [line.split(separator) for line in text.splitlines()]
    else:
        try:
            rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))
        except csv.Error as error:
            raise InputError(f"{location}: {error}") from None
    return {row[0].strip(): row[1].strip() for row in rows if len(row) > 1 and row[1].strip()}
