"""Timing requests, by route so that no id becomes a label."""

import time

from prometheus_client import Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SECONDS = Histogram(
    "foldin_http_seconds",
    "Time until the reply begins",
    ["route", "status"],
    buckets=[0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10],
)


def timed(app: ASGIApp) -> ASGIApp:
    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def send_timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "other")
                SECONDS.labels(route, message["status"]).observe(time.perf_counter() - started)
            await send(message)

        await app(scope, receive, send_timed)

    return answer
