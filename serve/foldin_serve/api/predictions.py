"""Predictions with their uncertainty, their reasons, and a user's own ratings."""

from typing import Annotated, Any, Literal

import numpy as np
from fastapi import APIRouter, Body, HTTPException, Response

from foldin.arrays import Doubles, Int64s
from foldin.ids import Ids
from foldin.insight import Insight
from foldin.times import NO_TIME
from foldin_serve.api.desk import Desk, reply, with_context
from foldin_serve.api.shapes import (
    MOST_IDS,
    MOST_LISTED,
    Asked,
    Count,
    Explanation,
    GivenRatings,
    Offset,
    OnePrediction,
    Predictions,
)
from foldin_serve.live import Served


def routes(desk: Desk) -> APIRouter:
    router = APIRouter(tags=["Predictions"])

    def predicted(served: Served, asked: Asked) -> list[dict[str, Any]]:
        table, row = with_context(served.table, asked)
        found = Insight(table, row).predict(table.rows("item", Ids.of(asked.items)))
        return [
            {"user": asked.user, "item": item, "rating": rating, "low": low, "high": high}
            for item, rating, low, high in zip(
                asked.items, *(own.tolist() for own in found), strict=True
            )
        ]

    def given(
        served: Served, insight: Insight, scores: Doubles, order: Int64s
    ) -> list[dict[str, Any]]:
        items = served.table.ids("item", insight.items[order])
        values = insight.values[order].astype(str).astype(float).tolist()
        times = [None if at == NO_TIME else at / 1000 for at in insight.times[order].tolist()]
        return [
            desk.titled({"item": item, "rating": value, "timestamp": time, "score": score})
            for item, value, time, score in zip(
                items, values, times, scores[order].tolist(), strict=True
            )
        ]

    @router.get("/predictions", response_model=OnePrediction)
    def one_prediction(user: str, item: str) -> Response:
        """An unknown id counts as the average."""
        served = desk.served()
        return reply(
            served,
            **predicted(served, Asked.model_construct(user=user, items=[item], ratings=[]))[0],
        )

    @router.post("/predictions", response_model=Predictions)
    def many_predictions(people: Annotated[list[Asked], Body(max_length=MOST_LISTED)]) -> Response:
        """For each user, visitor or user in context, their items in order."""
        if sum(len(asked.items) for asked in people) > MOST_IDS:
            raise HTTPException(422, f"a request may ask for {MOST_IDS:,} predictions")
        served = desk.served()
        return reply(
            served, predictions=[own for asked in people for own in predicted(served, asked)]
        )

    @router.get("/users/{user:path}/explanation", response_model=Explanation)
    def because_you_rated(user: str, item: str, n: Count = 5) -> Response:
        """The user's ratings that raise this prediction most. The score is by how much."""
        served = desk.served()
        table = served.table
        user_row, item_row = table.row("user", user), table.row("item", item)
        insight, vector = Insight(table, user_row), table.entries("item", item_row).vectors[0]
        scores = insight.contributions(item_row)
        order = np.argsort(-scores, kind="stable")[:n]
        average = float(table.state.snapshot.vectors["user"][-1] @ vector)
        rest = float(
            table.entries("user", user_row).vectors[0] @ vector - average - scores[order].sum()
        )
        rating, because = (
            float(insight.predict(item_row).ratings[0]),
            given(served, insight, scores, order),
        )
        return reply(served, rating=rating, average_user=average, because=because, rest=rest)

    @router.get("/users/{user:path}/ratings", response_model=GivenRatings)
    def ratings_of_a_user(
        user: str,
        order: Literal["latest", "surprising"] = "latest",
        n: Count = 100,
        offset: Offset = 0,
    ) -> Response:
        """The score is the rating less what the user's other ratings would have predicted."""
        served = desk.served()
        insight = Insight(served.table, served.table.row("user", user))
        scores = insight.surprises()
        ranked = np.argsort(insight.times if order == "latest" else np.abs(scores), kind="stable")[
            ::-1
        ]
        return reply(served, ratings=given(served, insight, scores, ranked[offset : offset + n]))

    return router
