"""/metrics, /healthz and /readyz."""

import time
from collections.abc import Iterable
from threading import Thread
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server

from prometheus_client import make_wsgi_app
from prometheus_client.exposition import ThreadingWSGIServer

from foldin.errors import FoldinError
from foldin_stream.health import Health


class _Quiet(WSGIRequestHandler):
    timeout = 10

    def log_message(self, *_: Any) -> None:
        pass


def serve_endpoints(host: str, port: int, health: Health) -> None:
    checks = {"/healthz": health.against_live, "/readyz": health.against_ready}
    metrics = make_wsgi_app()

    def answer(request: dict[str, Any], start: Any) -> Iterable[bytes]:
        if (path := request["PATH_INFO"]) == "/metrics":
            return list(metrics(request, start))
        status, lines = "404 Not Found", ["there are /metrics, /healthz and /readyz"]
        if path in checks:
            problems = checks[path](time.monotonic())
            status, lines = (
                ("503 Service Unavailable", problems) if problems else ("200 OK", ["ok"])
            )
        start(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{line}\n".encode() for line in lines]

    try:
        server = make_server(host, port, answer, ThreadingWSGIServer, _Quiet)
    except OSError as error:
        raise FoldinError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from None
    Thread(target=server.serve_forever, daemon=True).start()
