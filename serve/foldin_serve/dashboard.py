"""The page at /, its files, and the figures that it shows."""

import time
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Response
from fastapi.responses import FileResponse

from foldin.drift.verdict import RULES
from foldin.errors import StoreError
from foldin.store import Store
from foldin.store.history import history_of
from foldin.times import now
from foldin_serve.timeline import Timeline

STATIC = Path(__file__).with_name("static")
_CHART_JS = files("chartkick") / "django/static/chartkick/Chart.bundle.js"
_MODELS_SHOWN = 8


def routes(store: Store, timeline: Timeline) -> APIRouter:
    router = APIRouter(include_in_schema=False)

    @lru_cache(1)
    def stored(_moment: float, model: int) -> dict[str, object]:
        """All viewers share one look at the store."""
        try:
            current = store.current()
            return {
                "models": [row._asdict() for row in history_of(store, _MODELS_SHOWN)],
                "facts": store.manifest(model).facts if model else current and current.facts,
                "paused": bool(current and store.journal.is_paused(current)),
            }
        except StoreError as error:
            return {"models": [], "facts": None, "paused": False, "store_trouble": str(error)}

    @router.get("/")
    def page() -> FileResponse:
        return FileResponse(STATIC / "index.html")

    @router.get("/chart.js")
    def chart_library() -> FileResponse:
        return FileResponse(str(_CHART_JS))

    @router.get("/dashboard")
    def figures(minutes: Annotated[int, Query(ge=1, le=1440)] = 15) -> Response:
        report, moment = timeline.latest, time.monotonic() // (4 * store.look_seconds)
        rules = {name: rule._asdict() for name, rule in RULES.items()}
        whole = timeline.since(now() - minutes * 60_000)
        whole |= {"now": now(), "report": report, "trouble": timeline.trouble, "rules": rules}
        whole |= stored(moment, report.model if report else 0)
        return Response(msgspec.json.encode(whole), media_type="application/json")

    return router
