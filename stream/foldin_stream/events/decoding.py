"""Sorting a batch of records into stamped events and dead letters."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray

from foldin.arrays import Doubles, Int64s
from foldin.errors import InputError
from foldin.event_fields import ROLES
from foldin.events import Events, kafka_places, latest_forgets, stamps
from foldin.ids import Ids
from foldin.scale import Scale, off_scale
from foldin.settings import Settings
from foldin.store import Manifest
from foldin.times import show_time
from foldin.wire.ratings import MOST_AHEAD, BadEventError
from foldin.wire.record import Record, asked
from foldin_stream.events import cells
from foldin_stream.events.columns import Picker
from foldin_stream.events.documents import Faults
from foldin_stream.events.schemas import Schemas

ANY_SCALE = (-3.4e38, 3.4e38)
_RATE, _DELETE, _FORGET = range(3)


class DeadLetter(NamedTuple):
    record: Record
    error: BadEventError

    @property
    def headers(self) -> list[tuple[str, Any]]:
        origin = {
            "reason": self.error.reason,
            "detail": self.error.detail,
            "topic": self.record.topic(),
            "partition": self.record.partition(),
            "offset": self.record.offset(),
            "timestamp": self.record.timestamp()[1],
        }
        ours = [(f"foldin.{name}", str(value).encode()) for name, value in origin.items()]
        return [*(self.record.headers() or []), *ours]


def accepted_scale(settings: Settings, manifest: Manifest | None) -> Scale:
    return settings.scale or (manifest.facts.accepted_scale if manifest else None) or ANY_SCALE


class Decoder:
    def __init__(self, settings: Settings, lookup_seconds: float = inf) -> None:
        """A batch whose schemas take longer to look up must be given again."""
        fields = self._fields = settings.events
        self.schemas = Schemas(settings, lookup_seconds)
        self.picker = Picker(fields, self.schemas)
        self._names = {role: " or ".join(fields.paths(role)) for role in ROLES}
        ops = fields.rate_ops, fields.delete_ops, fields.forget_ops
        self._actions = {str(op): action for action, own in enumerate(ops) for op in own}

    def decode(
        self, records: Sequence[Record], scale: Scale, now: int
    ) -> tuple[Events, list[DeadLetter]]:
        with self.schemas.batch():
            columns, unread = self.picker.columns(records)
        names, count = self._names, len(records)
        sent = _numbers(map(itemgetter(1), asked(records, "timestamp")), count)
        sent[sent < 0] = now
        actions, bad_ops = self._actions_of(columns["op"])
        if self._fields.null_is_delete:
            tombstones = [at for at in unread if records[at].value() is None]
            nulls = np.array([cell is None for cell in columns["rating"]], np.bool_)
            actions[tombstones] = actions[nulls & (actions == _RATE)] = _DELETE
            unread = {at: error for at, error in unread.items() if actions[at] != _DELETE}
        users, bad_users = cells.ids(columns["user"], names["user"])
        items, bad_items = self._items(columns["item"], actions)
        values, bad_values = self._ratings(columns["rating"], actions, scale)
        times, bad_times = self._times(columns["timestamp"], sent)
        # Of a record's faults, the last here is given as its reason.
        faults = bad_times | bad_values | bad_items | bad_users | bad_ops | unread

        places = (_numbers(asked(records, of), count) for of in ("partition", "offset"))
        times, origins = stamps(times, kafka_places(*places), sent)
        good = np.ones(count, np.bool_)
        good[list(faults)] = False
        forgets = np.flatnonzero(good & (actions == _FORGET)).tolist()
        good[forgets] = False
        events = Events(Ids.listed(users), Ids.listed(items), values, times, origins)
        events = events if good.all() else events.take(np.flatnonzero(good))
        events = replace(
            events, forgets=latest_forgets({users[at]: int(times[at])} for at in forgets)
        )
        return events, [DeadLetter(records[at], faults[at]) for at in sorted(faults)]

    def _actions_of(self, ops: list[Any]) -> cells.Checked:
        if ops.count(UNSET) == len(ops):
            return cells.Checked(np.full(len(ops), _RATE), {})
        actions, faults = cells.one_by_one(self._action, ops, self._names["op"], "bad_field", _RATE)
        return cells.Checked(np.array(actions), faults)

    def _action(self, op: object) -> int:
        if (action := _RATE if cells.is_blank(op) else self._actions.get(str(op))) is None:
            raise InputError(f"{op!r:.40} is not in rate_ops, delete_ops or forget_ops")
        return action

    def _items(self, column: list[Any], actions: NDArray[Any]) -> cells.Checked:
        items, faults = cells.ids(column, field := self._names["item"])
        for at in np.flatnonzero(actions == _FORGET).tolist():
            faults.pop(at, None)
            if not cells.is_blank(column[at]):  # a delete may have been meant
                faults[at] = BadEventError("bad_field", f"{field}: a forget is of all items")
        return cells.Checked(items, faults)

    def _ratings(self, column: list[Any], actions: NDArray[Any], scale: Scale) -> cells.Checked:
        found: Doubles
        found, faults = cells.ratings(column, field := self._names["rating"])
        rated, within = actions == _RATE, (scale[0] <= found) & (found <= scale[1])
        wrong: Faults = {}
        for at in np.flatnonzero(rated & ~within).tolist():
            if np.isfinite(found[at]):
                wrong[at] = BadEventError(
                    "off_scale", f"{field}: {off_scale(found[at], scale)}".removeprefix("rating: ")
                )
            else:
                wrong[at] = faults.get(at) or BadEventError("bad_rating", f"{field} is {found[at]}")
        return cells.Checked(np.where(rated & within, found, np.nan).astype(np.float32), wrong)

    def _times(self, column: list[Any], sent: Int64s) -> cells.Checked:
        times, faults = cells.times(column, field := self._names["timestamp"])
        for at in np.flatnonzero(times > sent + MOST_AHEAD).tolist():
            late = f"is over 5 minutes after the record's {show_time(sent[at])}"
            faults[at] = BadEventError("future", f"{field}: {show_time(times[at])} {late}")
        return cells.Checked(times, faults)


def _numbers(values: Any, count: int) -> Int64s:
    return np.fromiter(values, np.int64, count)
