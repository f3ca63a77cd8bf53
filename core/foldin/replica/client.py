"""`foldin.Replica`: the published factors, kept up to date in this process."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Any
from weakref import WeakSet

import msgspec

from foldin.arrays import Floats
from foldin.configuration import read_settings
from foldin.errors import InputError, StreamError
from foldin.ids import Kind
from foldin.kafka.clients import new_admin
from foldin.queries import Scored
from foldin.replica.reader import Reader
from foldin.replica.table import PublishedTable
from foldin.wire.factors import FactorUpdate

_MOST_WAITING = 1_000_000  # updates, for one iterator


class Replica:
    """Needs only Kafka, and threads can share it. Use it in a `with`, which waits for a model.

    Args:
        timeout: Seconds to wait for a whole model.
        kafka: Settings for librdkafka.
        topics: Other names for `factors` and `models`.
    """

    def __init__(
        self,
        bootstrap: str = "localhost:9092",
        prefix: str = "",
        *,
        timeout: float = 300,
        kafka: dict[str, Any] | None = None,
        topics: dict[str, str] | None = None,
        oauth_callback: str | None = None,
    ) -> None:
        settings = read_settings(
            None, bootstrap=bootstrap, prefix=prefix, topics=topics, oauth_callback=oauth_callback
        )
        self._settings = msgspec.structs.replace(settings, kafka=settings.kafka | (kafka or {}))
        self._reader, self._timeout = Reader(self._settings, self._hand_on), timeout
        self._listeners = WeakSet[Updates]()

    def __enter__(self) -> "Replica":
        new_admin(self._settings)  # fails at once on a wrong address or password
        self._reader.__enter__()
        try:
            self.catch_up()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.__exit__()
        with self._reader.lock:
            for listener in self._listeners:
                listener.ended = True

    def catch_up(self) -> None:
        """Wait until it shows all that has been published by now, as one whole model."""
        if not self._reader.catch_up(self._timeout):
            why = self._reader.trouble or "is foldin stream running?"
            raise StreamError(f"no whole model was published in {self._timeout:g} s: {why}")

    @property
    def model(self) -> int:
        return self._reader.shown.model

    @property
    def staleness(self) -> float:
        """It shows all that was published up to so many seconds ago. Up to 1 or 2 is usual."""
        return time.monotonic() - self._reader.whole_at

    def __len__(self) -> int:
        """Users and items with ratings."""
        with self._table() as table:
            return len(table)

    def predict(self, users: Iterable[object], items: Iterable[object]) -> Floats:
        with self._table() as table:
            return table.predict(users, items)

    def recommend(
        self,
        user: object,
        n: int = 10,
        *,
        exclude: Iterable[object] = (),
        among: Iterable[object] | None = None,
    ) -> Scored:
        """It does not know what the user has rated: put that in `exclude`."""
        with self._table() as table:
            vector = table.entries("user", table.row("user", user)).vectors
            return table.best(vector, n, exclude=exclude, among=among)

    def similar_items(self, item: object, n: int = 10) -> Scored:
        with self._table() as table:
            return table.similar("item", item, n)

    def similar_users(self, user: object, n: int = 10) -> Scored:
        with self._table() as table:
            return table.similar("user", user, n)

    def get(self, kind: Kind, name: object) -> FactorUpdate | None:
        """A user or an item as last published, if it has ratings."""
        with self._table() as table:
            vectors, counts = table.entries(kind, table.row(kind, name))
            found = FactorUpdate(
                kind, str(name), table.info.model, vectors[0].tolist(), int(counts[0])
            )
        return found if found.ratings else None

    def updates(self) -> "Updates":
        """Each update from now on, once it shows. A swap is not listed: `model` just rises."""
        with self._reader.lock:
            self._listeners.add(updates := Updates())
        return updates

    @contextmanager
    def _table(self) -> Iterator[PublishedTable]:
        with self._reader.lock:
            if (table := self._reader.shown.table) is None:
                raise InputError("a Replica has no model until its `with` is entered")
            yield table

    def _hand_on(self, update: FactorUpdate) -> None:
        for listener in self._listeners:
            listener.offer(update)


class Updates(Iterator[FactorUpdate]):
    """Waits for the next one, and ends with its replica. A tombstone has 0 ratings."""

    def __init__(self) -> None:
        self._waiting = SimpleQueue[FactorUpdate]()
        self.ended = self._overrun = False

    def offer(self, update: FactorUpdate) -> None:
        self._overrun |= self._waiting.qsize() >= _MOST_WAITING
        if not self._overrun:
            self._waiting.put(update)

    def __next__(self) -> FactorUpdate:
        while True:
            try:
                return self._waiting.get(timeout=0.1)
            except Empty:
                if self._overrun:
                    raise StreamError(
                        f"the iterator fell {_MOST_WAITING:,} updates behind"
                    ) from None
                if self.ended:
                    raise StopIteration from None
