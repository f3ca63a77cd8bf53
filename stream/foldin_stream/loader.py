"""Opening snapshots in the background, while the old one goes on serving."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from foldin.errors import StoreError
from foldin.fold.state import State
from foldin.store import Manifest, Store
from foldin_stream import metrics

_RETRY_SECONDS = 10.0
_log = logging.getLogger("foldin.fold")


class Loaded(NamedTuple):
    manifest: Manifest
    state: State


class Loader:
    def __init__(self, store: Store) -> None:
        self._store, self._pool = store, ThreadPoolExecutor(1)
        self._job: Future[Loaded | None] | None = None
        self._due = 0.0
        self.hindrance = "opening a snapshot"
        self._retry_at: dict[int, float] = {}

    def poll(self, at_least: int, shards: frozenset[int]) -> Loaded | None:
        """The newest sound model numbered `at_least` or more, once it is open. Never waits."""
        if self._job is None and time.monotonic() >= self._due:
            self._job = self._pool.submit(self._load, at_least, shards)
        if self._job is None or not self._job.done():
            return None
        job, self._job = self._job, None
        self._due = time.monotonic() + self._store.look_seconds
        return job.result()

    def forget(self) -> None:
        """Drop whatever is being opened: it is for other shards."""
        self._job, self._due = None, 0.0

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _load(self, at_least: int, shards: frozenset[int]) -> Loaded | None:
        model = 0  # stands for the store itself until that has been listed
        try:
            if self._is_resting(model):
                return None
            newest = self._store.newest()
            if not newest and (waiting := self._waiting()) != self.hindrance:
                self.hindrance = waiting
                _log.info("%s", waiting)
            for model in range(newest, at_least - 1, -1):
                if not self._is_resting(model):
                    manifest = self._store.manifest(model)
                    if self._store.is_pruned(manifest):
                        break
                    self.hindrance = f"opening model {model}"
                    _log.info("%s", self.hindrance, extra={"model": model})
                    own = [shard for shard in shards if shard < manifest.shards]
                    snapshot = self._store.open(manifest, own, mapped=True)
                    _ = snapshot.problems  # built here, not when the first event needs them
                    return Loaded(manifest, State.of(snapshot))
        except StoreError as error:
            self._retry_at[model] = time.monotonic() + _RETRY_SECONDS
            metrics.ERRORS.labels("snapshot").inc()
            self.hindrance = str(error)
            _log.error("%s", error)
        return None

    def _waiting(self) -> str:
        return f"waiting for a first snapshot in {self._store.root}: run foldin train or retrain"

    def _is_resting(self, model: int) -> bool:
        return time.monotonic() < self._retry_at.get(model, 0)
