"""What was understood of some rating files, in one line."""

from typing import NamedTuple

import numpy as np

from foldin.arrays import Int64s
from foldin.files.columns import NEEDED
from foldin.files.portions import Reading
from foldin.ids import Ids
from foldin.tally import Tally


class Summary(NamedTuple):
    columns: list[dict[str, str]]
    rows: int
    tally: Tally
    users: int
    items: int
    pairs: int

    @classmethod
    def of(cls, reading: Reading) -> "Summary":
        ratings = reading.ratings
        (users, user_rows), (items, item_rows) = _counted(ratings.users), _counted(ratings.items)
        pairs = np.sort(user_rows * items + item_rows)
        counts = users, items, 1 + int(np.count_nonzero(np.diff(pairs)))
        return cls(reading.columns, len(ratings), Tally.of(ratings.values), *counts)

    def __str__(self) -> str:
        facts = [_count(self.users, "user"), _count(self.items, "item")]
        if self.tally.size:
            facts.append("ratings from {:g} to {:g}".format(*self.tally.extremes))
        if deletes := self.rows - self.tally.size:
            facts.append(_count(deletes, "delete"))
        facts.append(f"{_count(self.rows - self.pairs, 'duplicate')} replaced")
        columns = "; ".join(dict.fromkeys(map(_listed, self.columns)))
        return f"Read {_count(self.rows, 'row')} ({columns}): {', '.join(facts)}"


def _counted(column: Ids) -> tuple[int, Int64s]:
    """How many ids, and a number for each row's. Not compiled: starting numba would take longer."""
    numbers = {name: at for at, name in enumerate(column.distinct())}
    return len(numbers), np.array([numbers.get(name, -1) for name in column.names])[column.codes]


def _listed(names: dict[str, str]) -> str:
    named = [f"{role}={names[role]}" for role in (*NEEDED, "time", "op") if role in names]
    return ", ".join(named if "time" in names else [*named, "no time"])


def _count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"
