"""The current snapshot with the log folded in, by the stream's code."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from threading import Condition
from typing import NamedTuple

from foldin.errors import StoreError
from foldin.fold.state import State
from foldin.fold.table import FoldedTable
from foldin.fold.warm_up import warm_up
from foldin.ids import KINDS
from foldin.kafka.clients import new_admin, new_consumer
from foldin.kafka.follower import Follower
from foldin.kafka.reading import assign_at, receive
from foldin.kafka.topics import check_log, end_offsets, existing
from foldin.settings import Settings
from foldin.store import Manifest, Store
from foldin.wire.log import Entry, as_events, unpack

_SILENT_SECONDS, _RETRY_SECONDS = 30, 10
_log = logging.getLogger("foldin.serve")


class Served(NamedTuple):
    manifest: Manifest
    table: FoldedTable


class Live(Follower):
    """An older model is served until a newer one has caught up with the log."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings, self._store = settings, Store(settings.store)
        self._opened: tuple[Manifest, State] | None = None
        self._look_at, self._news = 0.0, Condition()
        self.served: Served | None = None
        self.trouble = "the snapshot is being opened"

    def wait_for(self, holds: Callable[[Served], bool], seconds: float) -> bool:
        with self._news:
            return self._news.wait_for(lambda: bool(self.served and holds(self.served)), seconds)

    def _follow(self) -> None:
        self._open_any_newer()
        (manifest, state), settings = self._opened or self._open(), self._settings
        check_log(log := existing(admin := new_admin(settings), settings.names.log), manifest)
        positions, ends = (
            list(map(manifest.log_offset, range(log.partitions))),
            end_offsets(admin, log),
        )
        with closing(new_consumer(settings, settings.names.reader_group)) as consumer:
            assign_at(consumer, {log.name: positions})
            heard = time.monotonic()
            while not (self._stop.is_set() or self._open_any_newer()):
                if entries := [unpack(record) for record in receive(consumer, 256, 0.1)]:
                    state, heard = _with(state, entries), time.monotonic()
                for entry in entries:
                    positions[entry.shard] = entry.offset + 1
                caught_up = all(map(int.__ge__, positions, ends))
                if caught_up:
                    self._serve(manifest, state)
                # A client may never find a restarted cluster again.
                if time.monotonic() > heard + _SILENT_SECONDS:
                    if not caught_up:
                        return
                    ends, heard = end_offsets(admin, log), time.monotonic()

    def _open(self) -> tuple[Manifest, State]:
        warm_up()
        manifest = self._store.serving()
        self._opened = manifest, State.of(self._store.open(manifest, mapped=True))
        return self._opened

    def _open_any_newer(self) -> bool:
        """One that is damaged leaves the open one to go on."""
        if not self._opened or time.monotonic() < self._look_at:
            return False
        self._look_at = time.monotonic() + self._store.look_seconds
        try:
            return self._store.newest() > self._opened[0].model and bool(self._open())
        except StoreError as error:
            _log.error("%s", error)
            self._look_at += _RETRY_SECONDS
            return False

    def _serve(self, manifest: Manifest, state: State) -> None:
        before = self.served.table if self.served and self.served.manifest is manifest else None
        if not before or before.state is not state:
            table = FoldedTable(state, before)
            if not before:
                table.best(
                    state.snapshot.vectors["user"][-1:], 1
                )  # so that no request shelves them
            with self._news:
                self.served = Served(manifest, table)
                self._news.notify_all()
        self.trouble = None


def _with(state: State, entries: list[Entry]) -> State:
    for kind in KINDS:
        if records := [entry.record for entry in entries if entry.record.kind == kind]:
            state, _ = state.apply(kind, as_events(records))
    return state
