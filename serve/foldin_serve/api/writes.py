"""Ratings and deletes, which go to the topic like anyone else's."""

from threading import Lock
from typing import Annotated, cast

import numpy as np
from confluent_kafka import KafkaError, KafkaException, Producer
from fastapi import APIRouter, Body, HTTPException, Query

from foldin.errors import FoldinError, InputError, StreamError
from foldin.events import Events, kafka_places, stamps
from foldin.grouping import last_words
from foldin.index import UNKNOWN
from foldin.kafka.clients import new_producer
from foldin.kafka.producing import require_own_format
from foldin.kafka.retry import explained
from foldin.kafka.sending import send
from foldin.ratings import Ratings
from foldin.scale import check_scale
from foldin.settings import Settings
from foldin.times import now
from foldin.wire.ratings import MOST_AHEAD, encode_events
from foldin.wire.record import Record
from foldin_serve.api.desk import Desk
from foldin_serve.api.shapes import MOST_IDS, Event, Receipt
from foldin_serve.live import Served

_WAIT_SECONDS = 10.0
Wait = Annotated[
    bool, Query(description=f"Up to {_WAIT_SECONDS:g} s, until the answers include them")
]


def routes(desk: Desk, settings: Settings) -> APIRouter:
    router, outbox = APIRouter(tags=["Ratings"]), _Outbox(settings)

    @router.post("/ratings", status_code=202)
    def rate(
        events: Annotated[list[Event], Body(min_length=1, max_length=MOST_IDS)], wait: Wait = False
    ) -> Receipt:
        """The reply comes once Kafka has them all. If one is wrong, none is sent."""
        users, items, values, times = zip(
            *((e.user, e.item, e.rating, e.timestamp) for e in events), strict=True
        )
        ratings = Ratings(users, items, values, times, [event.op == "delete" for event in events])
        check_scale(ratings.values, settings.scale or desk.served().manifest.facts.accepted_scale)
        if ratings.times.max() > now() + MOST_AHEAD:
            raise InputError("a timestamp is in the future")
        sent = outbox.send(ratings)
        included = wait and desk.live.wait_for(
            lambda served: _includes(served, sent), _WAIT_SECONDS
        )
        return Receipt(accepted=len(ratings), included=included)

    @router.delete("/users/{user:path}/ratings", status_code=202)
    def delete(
        user: str, item: Annotated[list[str], Query(max_length=MOST_IDS)], wait: Wait = False
    ) -> Receipt:
        """The user's ratings of these items."""
        return rate([Event.model_construct(user=user, item=own, op="delete") for own in item], wait)

    return router


def _includes(served: Served, events: Events) -> bool:
    """Whether none of them would be news."""
    users, items = served.table.rows("user", events.users), served.table.rows("item", events.items)
    if UNKNOWN in users or UNKNOWN in items:
        return False
    history = last_words(users, items, events.values, events.times, events.origins)
    return not served.table.state.sides["user"].judge(history).wins.any()


class _Outbox:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._lock = settings, Lock()
        self._producer: Producer | None = None

    def send(self, ratings: Ratings) -> Events:
        """Gives them with the stamps that intake will give them."""
        receipts: list[Record | KafkaError | None] = [None] * len(ratings)
        with self._lock:
            if self._producer is None:
                self._check_format()
                self._producer = new_producer(
                    self._settings, message_timeout_ms=10_000, linger_ms=0
                )
            producer = self._producer
        try:
            for at, record in enumerate(encode_events(ratings)):

                def note(error: KafkaError | None, message: Record, at: int = at) -> None:
                    receipts[at] = error or message

                send(producer, self._settings.names.ratings, [record], on_delivery=note)
            while None in receipts:
                producer.poll(0.002)
            if failure := next((own for own in receipts if isinstance(own, KafkaError)), None):
                raise StreamError(f"Kafka: {explained(failure)}")
        except (StreamError, KafkaException) as error:
            self._producer = None  # it may never find the cluster again
            raise HTTPException(503, f"{error}; some may have arrived") from None
        records = cast(list[Record], receipts)
        partitions, offsets, times = np.array(
            [(r.partition(), r.offset(), r.timestamp()[1]) for r in records]
        ).T
        stamped = stamps(ratings.times, kafka_places(partitions, offsets), times)
        return Events(ratings.users, ratings.items, ratings.values, *stamped)

    def _check_format(self) -> None:
        try:
            require_own_format(self._settings)
        except FoldinError as error:
            raise HTTPException(409 if isinstance(error, InputError) else 503, str(error)) from None
