"""Which column is which: by the usual names, or as the user says."""

import re
from collections.abc import Mapping, Sequence

from foldin.errors import InputError

Columns = str | Mapping[str, str | int | None] | None
"""Such as "user=buyer,rating=3,time=": a name, a position from 1, or nothing to ignore it."""
Chosen = Mapping[str, str]

NEEDED = ("user", "item", "rating")
_USUAL_NAMES = {
    "user": "(user|customer|reviewer|member|visitor|profile)(id)?|uid|custid|username",
    "item": "(item|movie|film|joke|product|book|anime|business|recipe)(id)?|iid|asin|isbn|sku",
    "rating": "(book|movie|user|star)?rating|ratings|(review)?score|stars|overall",
    "time": "timestamp|ts|time|date|datetime|ratedat|createdat|unixreviewtime|(rating|review)date",
    "op": "op",
}


def chosen_from(columns: Columns) -> Chosen:
    if isinstance(columns, str) and all("=" in pair for pair in columns.split(",")):
        columns = dict(pair.partition("=")[::2] for pair in columns.split(","))
    if not (columns is None or isinstance(columns, Mapping)):
        raise InputError(f"expected columns such as user=buyer,item=2, not {columns!r:.80}")
    chosen = {}
    for given, name in (columns or {}).items():
        role = given.strip().lower().replace("timestamp", "time")
        if role not in _USUAL_NAMES:
            raise InputError(f"a column is one of {', '.join(_USUAL_NAMES)}, not {given!r:.40}")
        chosen[role] = "" if name is None else str(name).strip()
    return chosen


def candidates(names: Sequence[str], chosen: Chosen) -> dict[str, list[int]]:
    """For each role, the columns that could have it."""
    own = {role: _places(names, name) for role, name in chosen.items()}
    taken = {at for places in own.values() for at in places}
    free = {at: _plain(name) for at, name in enumerate(names) if at not in taken}
    return {role: own.get(role, _usual_places(free, role)) for role in _USUAL_NAMES}


def roles_of(names: Sequence[str], chosen: Chosen | None = None) -> dict[str, int]:
    found = candidates(names, chosen or {})
    for role, places in found.items():
        if len(places) > 1:
            rivals = " and ".join(repr(names[at]) for at in places)
            raise InputError(
                f"{rivals} could each be the {role}; choose, as in --columns {role}={places[0] + 1}"
            )
    roles = {role: places[0] for role, places in found.items() if places}
    if len(set(roles.values())) < len(roles):
        raise InputError("--columns gives one column two roles")
    return roles


def all_roles_of(names: Sequence[str], chosen: Chosen) -> dict[str, int]:
    """Refuses names that lack a column that is needed or was chosen."""
    roles = roles_of(names, chosen)
    for role in [*filter(chosen.get, chosen), *NEEDED]:
        if role not in roles:
            among = f"among {', '.join(names)!r:.200}"
            if chosen.get(role):
                raise InputError(f"there is no column {chosen[role]!r} {among}")
            raise InputError(f"there is no {role} column {among}; give --columns {role}=NAME")
    return roles


def _usual_places(names: dict[int, str], role: str) -> list[int]:
    """Beside `movie_id`, `movie` is a title."""
    places = [at for at, name in names.items() if re.fullmatch(_USUAL_NAMES[role], name)]
    return [at for at in places if names[at].endswith("id")] or places


def _places(names: Sequence[str], wanted: str) -> list[int]:
    if wanted.isdecimal():
        return [at for at in range(len(names)) if at + 1 == int(wanted)]
    exact = [at for at, name in enumerate(names) if name == wanted]
    alike = [at for at, name in enumerate(names) if _plain(name) == _plain(wanted)]
    return (exact or alike) if wanted else []


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
