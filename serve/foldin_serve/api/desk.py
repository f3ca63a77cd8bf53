"""What every request starts from: the served model, and the people that it asks about."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from fastapi import HTTPException, Response

from foldin.arrays import Int32s
from foldin.events import ASSUMED_TIME, FOLD_IN_START
from foldin.fold.table import FoldedTable
from foldin.ids import Ids
from foldin.index import UNKNOWN
from foldin.located import Located
from foldin.queries import Scored
from foldin.scale import check_scale
from foldin_serve.api.shapes import Someone
from foldin_serve.live import Live, Served

_LAST = np.iinfo(np.int64).max >> 1


@dataclass(frozen=True)
class Desk:
    live: Live
    titles: dict[str, str]

    def served(self) -> Served:
        """Taken once for a request, so that all of its answer is of one model."""
        if not (served := self.live.served):
            raise HTTPException(503, self.live.trouble)
        return served

    def listed(self, scored: Scored) -> list[dict[str, Any]]:
        return [self.titled({"item": item, "score": score}) for item, score in scored]

    def titled(self, entry: dict[str, Any]) -> dict[str, Any]:
        return entry | {"title": title} if (title := self.titles.get(entry["item"])) else entry


def reply(served: Served, **fields: object) -> Response:
    body = msgspec.json.encode({"model": served.manifest.model, **fields})
    return Response(body, media_type="application/json")


def with_context(table: FoldedTable, someone: Someone) -> tuple[FoldedTable, Int32s]:
    """A table in which they have given their ratings, and their row. No id is remembered."""
    row = np.array([UNKNOWN], np.int32) if someone.user is None else table.row("user", someone.user)
    if not (count := len(someone.ratings)):
        return table, row
    with np.errstate(over="ignore"):
        values = np.array([given.rating for given in someone.ratings], np.float32)
    check_scale(values, table.state.snapshot.facts.accepted_scale or (-1e30, 1e30))
    items = _rows_with_strangers(table, [str(given.item) for given in someone.ratings])
    origins = (FOLD_IN_START + np.arange(count)) << 1 | ASSUMED_TIME
    events = Located(row.repeat(count), items, values, np.full(count, _LAST), origins)
    return FoldedTable(table.state.apply_located("user", events)[0], table), row


def _rows_with_strangers(table: FoldedTable, items: Sequence[str]) -> Int32s:
    """Each unknown item gets a row of its own, far past the end."""
    rows, strangers = table.rows("item", Ids.listed(items)), dict[str, int]()
    for at in np.flatnonzero(rows == UNKNOWN).tolist():
        rows[at] = strangers.setdefault(items[at], UNKNOWN - 1 - len(strangers))
    return rows
