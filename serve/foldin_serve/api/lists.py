"""Recommendations, likenesses and the most rated."""

from functools import partial
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response
from fastapi.concurrency import run_in_threadpool

from foldin.arrays import Floats, Int32s
from foldin.queries import LONGEST_SEARCH, Scored
from foldin_serve.api.desk import Desk, reply, with_context
from foldin_serve.api.shapes import (
    Count,
    GroupList,
    Items,
    ListFor,
    Page,
    Recommendations,
    Someone,
    Users,
)
from foldin_serve.live import Served


def routes(desk: Desk) -> APIRouter:
    router = APIRouter(tags=["Lists"])

    def person(served: Served, someone: Someone) -> tuple[Floats, Int32s]:
        table, row = with_context(served.table, someone)
        return table.user(row.item())

    def page_of(served: Served, page: Page, vectors: Floats, rated: Int32s) -> Response:
        ranking = (
            None if page.popularity is None else served.manifest.facts.ranking(page.popularity)
        )
        found = served.table.best(
            vectors, page.offset + page.n, rated, page.deny or (), page.allow, ranking
        )
        items = desk.listed(found[page.offset :])
        return reply(served, items=items, ratings=len(rated), fallback=not len(rated))

    def users(served: Served, scored: Scored) -> Response:
        return reply(served, users=[{"user": user, "score": score} for user, score in scored])

    @router.get("/users/{user:path}/recommendations", response_model=Recommendations)
    async def recommendations(user: str, page: Annotated[Page, Query()]) -> Response:
        """The best items that the user has not rated."""
        served = desk.served()
        answer = partial(page_of, served, page, *served.table.user_named(user))
        is_quick = page.popularity is None and page.offset + page.n <= LONGEST_SEARCH
        return answer() if is_quick else await run_in_threadpool(answer)

    @router.post("/recommendations", response_model=Recommendations)
    def recommendations_in_context(asked: ListFor) -> Response:
        """For a visitor from the ratings in the request, or for a user with those added."""
        served = desk.served()
        return page_of(served, asked, *person(served, asked))

    @router.post("/recommendations/group", response_model=Recommendations)
    def recommendations_for_a_group(group: GroupList) -> Response:
        """Items that no member has rated, by the mean or by the lowest of the members' scores."""
        served = desk.served()
        each, rated = zip(*(person(served, member) for member in group.members), strict=True)
        vectors = np.concatenate(each)
        if group.strategy == "average":
            vectors = vectors.mean(axis=0, keepdims=True)
        return page_of(served, group, vectors, np.unique(np.concatenate(rated)))

    @router.get("/items/popular", response_model=Items)
    def popular_items(n: Count = 10) -> Response:
        """The score is the number of ratings. A settled item's is that of the snapshot."""
        served = desk.served()
        return reply(served, items=desk.listed(served.table.most_rated("item", n)))

    @router.get("/users/active", response_model=Users)
    def active_users(n: Count = 10) -> Response:
        """The score is the number of ratings."""
        return users(served := desk.served(), served.table.most_rated("user", n))

    @router.get("/items/{item:path}/similar", response_model=Items)
    def similar_items(item: str, n: Count = 10) -> Response:
        """The score is the cosine of the factors. An item without ratings has none."""
        served = desk.served()
        return reply(served, items=desk.listed(served.table.similar("item", item, n)))

    @router.get("/users/{user:path}/similar", response_model=Users)
    def similar_users(user: str, n: Count = 10) -> Response:
        return users(served := desk.served(), served.table.similar("user", user, n))

    return router
