"""One `foldin serve` process."""

import logging
import os
import socket
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import generate_latest
from threadpoolctl import threadpool_limits

from foldin.errors import FoldinError, InputError
from foldin.settings import Settings
from foldin.store import Store
from foldin_serve import dashboard
from foldin_serve.api import lists, predictions, writes
from foldin_serve.api.desk import Desk
from foldin_serve.guard import Guard, is_loopback
from foldin_serve.live import Live
from foldin_serve.metrics import timed
from foldin_serve.timeline import Timeline
from foldin_serve.titles import read_titles

_log = logging.getLogger("foldin.serve")


def serve(settings: Settings) -> None:
    host, port = settings.serve_host, settings.serve_port
    if not (settings.serve_token or is_loopback(host)):
        raise InputError(f"others could reach {host}: set FOLDIN_SERVE_TOKEN first")
    live, timeline = Live(settings), Timeline(settings)
    app = timed(Guard(_app(settings, live, timeline), settings.serve_token))
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
        raise FoldinError(f"cannot listen on {host}:{port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    _log.info("the dashboard is at http://%s:%d/", f"[{host}]" if ":" in host else host, port)
    config = uvicorn.Config(app, log_config=None, access_log=False, lifespan="off", ws="none")
    # Idle BLAS threads spin, which takes cores from other requests.
    with listener, live, timeline, threadpool_limits(1, user_api="blas"):
        uvicorn.Server(config).run([listener])


def _app(settings: Settings, live: Live, timeline: Timeline) -> FastAPI:
    app = FastAPIOffline(title="foldin", version=version("foldin"), redoc_url=None)
    desk = Desk(live, read_titles(settings.items) if settings.items else {})
    for router in lists.routes(desk), predictions.routes(desk), writes.routes(desk, settings):
        app.include_router(router)
    app.include_router(dashboard.routes(Store(settings.store), timeline))
    app.mount("/static", StaticFiles(directory=dashboard.STATIC))

    @app.exception_handler(InputError)
    def refuse(_: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 422)

    @app.exception_handler(RequestValidationError)
    def refuse_shape(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        return refuse(request, InputError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}"))

    @app.get("/healthz", response_class=PlainTextResponse)
    async def alive() -> str:
        return "ok\n"

    @app.get("/readyz", response_class=PlainTextResponse)
    async def ready() -> PlainTextResponse:
        """Whether there is a model to answer from. Anyone may ask, so the log has the reasons."""
        return PlainTextResponse("ok\n") if live.served else PlainTextResponse("no model\n", 503)

    @app.get("/metrics", response_class=PlainTextResponse)
    def metrics() -> str:
        return generate_latest().decode()

    return app
