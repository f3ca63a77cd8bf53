"""foldin serve under load, beside an empty handler, with the stream at 1,000 events a second."""

import asyncio
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import requests

from benchmarks.common import OPTIONS, in_turns, trained_and_later
from benchmarks.results import publish
from benchmarks.workers import command, running_worker, wait_until_caught_up
from foldin.ratings import Ratings
from foldin.settings import Settings
from foldin_batch import jobs
from foldin_cli.broker.server import free_port, running_broker
from foldin_cli.processes import child_process
from foldin_cli.produce import RatingsProducer

CONNECTIONS, SECONDS, RATE = 4, 5, 1000
SPARE_SECONDS = 120  # of traffic, for starting and for the posts
PATHS: dict[str, Callable[[int], str]] = {
    "An empty handler": lambda n: "/healthz",
    "Recommendations": lambda n: f"/users/u{n}/recommendations",
    "One prediction, with its interval": lambda n: f"/predictions?user=u{n}&item=i{n % 999}",
    "An explanation": lambda n: f"/users/u{n}/explanation?item=i{n % 999}",
    "Similar items": lambda n: f"/items/i{n % 999}/similar",
}


async def load(port: int, path: Callable[[int], str]) -> list[float]:
    """A bare client, because it shares the cores. Gives each request's seconds."""
    seconds, end = list[float](), time.perf_counter() + SECONDS

    async def connection() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (started := time.perf_counter()) < end:
            writer.write(f"GET {path(len(seconds))} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            head = await reader.readuntil(b"\r\n\r\n")
            if not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(head)
            await reader.readexactly(int(head.partition(b"content-length: ")[2].split()[0]))
            seconds.append(time.perf_counter() - started)
        writer.close()

    await asyncio.gather(*(connection() for _ in range(CONNECTIONS)))
    return seconds


def rate_and_p99(port: int, path: Callable[[int], str]) -> tuple[float, float]:
    seconds = asyncio.run(load(port, path))
    return len(seconds) / SECONDS, 1000 * np.quantile(seconds, 0.99)


def keep_sending(settings: Settings, events: Ratings) -> None:
    producer, started = RatingsProducer(settings), time.monotonic()
    for at in range(0, len(events), RATE // 10):
        producer.send(events[at : at + RATE // 10])
        time.sleep(max(0, started + at / RATE - time.monotonic()))


def until_the_list_changes(url: str, user: str) -> float:
    with requests.Session() as session:
        before = session.get(f"{url}/users/{user}/recommendations").json()["items"]
        started, event = time.perf_counter(), {"user": user, "item": before[0]["item"], "rating": 1}
        session.post(f"{url}/ratings?wait=true", json=[event]).raise_for_status()
        if session.get(f"{url}/users/{user}/recommendations").json()["items"][0] == before[0]:
            raise RuntimeError("the list has not changed")
        return time.perf_counter() - started


def main() -> None:
    busy = OPTIONS.rounds * len(PATHS) * SECONDS
    (known, events), port = trained_and_later((busy + SPARE_SECONDS) * RATE), free_port()
    with ExitStack() as stack:
        folder, url = Path(stack.enter_context(TemporaryDirectory())), f"http://127.0.0.1:{port}"
        bootstrap = stack.enter_context(running_broker(folder / "kafka")).bootstrap
        settings = Settings(str(folder / "store"), bootstrap, model={"sweeps": 3})
        jobs.train(settings, [known], id)
        worker = stack.enter_context(running_worker(settings, folder / "worker.log"))
        stack.enter_context(
            child_process([*command("serve", settings), "--port", str(port)], folder / "serve.log")
        )
        wait_until_caught_up(settings, worker, model=1)
        sender = get_context("spawn").Process(target=keep_sending, args=(settings, events))
        sender.start()
        stack.callback(sender.kill)
        for _ in range(60):
            time.sleep(1)
            with suppress(requests.RequestException):
                if requests.get(f"{url}/users/u1/recommendations").json().get("model"):
                    break
        runs = in_turns({name: partial(rate_and_p99, port, path) for name, path in PATHS.items()})
        waits = [1000 * until_the_list_changes(url, f"u{n}") for n in range(200)]
        if not sender.is_alive():
            raise RuntimeError("the traffic ended early")
    medians = {name: np.median(found, axis=0) for name, found in runs.items()}
    rows = [[name, f"{rate:,.0f}", f"{slow:.1f}"] for name, (rate, slow) in medians.items()]
    publish("serving", ["", "Requests a second", "p99, ms"], rows)
    cells = map("{:.0f}".format, np.quantile(waits, [0.5, 0.99]))
    row = ["From posting a rating to reading a changed list, 200 times", *cells]
    publish("posting", ["Milliseconds", "p50", "p99"], [row])


if __name__ == "__main__":
    main()
