"""Recommendations out, and ratings in."""

from threading import Lock
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Body, HTTPException, Query
from pydantic import BaseModel, StrictFloat, StrictInt, StrictStr

from foldin.errors import StreamError
from foldin.ids import Ids
from foldin.kafka.sending import Sender, send
from foldin.packed import packed
from foldin.ranking import best_items
from foldin.ratings import Ratings
from foldin.scale import check_scale
from foldin.settings import Settings
from foldin.wire.ratings import encode_events
from foldin_serve.live import Live, Served

Count = Annotated[int, Query(ge=1, le=1000)]


class Event(BaseModel):
    user: StrictStr | StrictInt
    item: StrictStr | StrictInt
    rating: StrictFloat | None = None
    op: Literal["delete"] | None = None


class Item(BaseModel):
    item: str
    score: float
    title: str | None


class Items(BaseModel):
    model: int
    items: list[Item]


class Recommendations(Items):
    ratings: int
    fallback: bool


def routes(settings: Settings, live: Live, titles: dict[str, str]) -> APIRouter:
    router, outbox = APIRouter(), _Outbox(settings)

    def served() -> Served:
        if not live.served:
            raise HTTPException(503, live.trouble)
        return live.served

    def titled(scored: list[tuple[str, float]]) -> list[Item]:
        return [Item(item=item, score=score, title=titles.get(item)) for item, score in scored]

    @router.get("/users/{user:path}/recommendations", response_model_exclude_none=True)
    def recommendations(user: str, n: Count = 10) -> Recommendations:
        """The best items that the user has not rated. With no ratings, the average user's."""
        manifest, state, model = served()
        items = titled(model.recommend(user, n))
        rows = state.directories["user"].find(Ids.listed([user]))
        count = int(state.sides["user"].states(rows).counts[0])
        return Recommendations(model=manifest.model, items=items, ratings=count, fallback=not count)

    @router.get("/items/popular", response_model_exclude_none=True)
    def popular(n: Count = 10) -> Items:
        """The snapshot's most rated items. The score is their number of ratings."""
        manifest, state, _ = served()
        items = state.snapshot.sides["item"]
        rows = best_items(items.counts.astype(np.float32), items.counts > 0, n).tolist()
        scored = [(items.ids[row], float(items.counts[row])) for row in rows]
        return Items(model=manifest.model, items=titled(scored))

    @router.post("/ratings", status_code=202)
    def rate(events: Annotated[list[Event], Body(min_length=1)]) -> dict[str, int]:
        """Send ratings and deletes to the topic. The reply comes once Kafka has them all."""
        ratings = Ratings(
            [event.user for event in events],
            [event.item for event in events],
            [event.rating for event in events],
            deleted=[event.op == "delete" for event in events],
        )
        packed([*ratings.users, *ratings.items])  # refuses what is not Unicode
        check_scale(ratings.values, settings.scale or served().manifest.facts.accepted_scale)
        outbox.send(ratings)
        return {"accepted": len(ratings)}

    return router


class _Outbox:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._lock = settings, Lock()
        self._sender: Sender | None = None

    def send(self, ratings: Ratings) -> None:
        with self._lock:
            sender = self._sender or Sender(self._settings, message_timeout_ms=10_000)
            self._sender = None  # one that has failed is not used again
            try:
                send(sender.producer, self._settings.names.ratings, encode_events(ratings))
                sender.flush()
            except StreamError as error:
                raise HTTPException(503, f"{error}; some may have arrived") from None
            self._sender = sender
