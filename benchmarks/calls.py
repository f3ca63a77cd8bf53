"""Each call, command and endpoint at four ranks, on 100,000 and on 10M synthetic ratings."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv
import requests

import foldin
from benchmarks.common import seconds, trained_and_later
from benchmarks.results import publish
from benchmarks.workers import command, running_worker, wait_until_caught_up
from foldin.ratings import Ratings
from foldin.settings import Settings
from foldin.store import Store
from foldin.synthetic import synthetic_ratings
from foldin_cli.broker.server import free_port, running_broker
from foldin_cli.processes import child_process

RANKS, SCALES = (8, 32, 50, 128), {"100k": 0.01, "10M": 1.0}
RATED = [{"item": f"i{n}", "rating": 4} for n in range(10)]
REQUESTS = {
    "GET /users/{}/recommendations": ("/users/u1/recommendations", None),
    "POST /recommendations": ("/recommendations", {"ratings": RATED}),
    "POST /recommendations/group": (
        "/recommendations/group",
        {"members": [{"user": "u1"}, {"user": "u2"}]},
    ),
    "GET /predictions": ("/predictions?user=u1&item=i1", None),
    "POST /predictions": ("/predictions", [{"user": "u1", "items": ["i1", "i2"]}]),
    "GET /users/{}/explanation": ("/users/u1/explanation?item=i1", None),
    "GET /items/{}/similar": ("/items/i1/similar", None),
    "GET /users/{}/similar": ("/users/u1/similar", None),
    "GET /users/{}/ratings": ("/users/u1/ratings?order=surprising", None),
    "GET /items/popular": ("/items/popular", None),
    "GET /users/active": ("/users/active", None),
    "GET /metrics": ("/metrics", None),
    "DELETE /users/{}/ratings": ("/users/u3/ratings?item=i2", None),
    "POST /ratings?wait=true": ("/ratings?wait=true", [{"user": "u3", "item": "i1", "rating": 4}]),
}
Timings = dict[str, float]


def typical(call: Callable[[], object], repeats: int) -> float:
    return median(seconds(call) for _ in range(repeats))


def written(path: Path, ratings: Ratings) -> Path:
    ids = [pa.array(own.names).take(own.codes) for own in (ratings.users, ratings.items)]
    columns, names = (
        [*ids, ratings.values, ratings.times // 1000],
        ["user", "item", "rating", "time"],
    )
    pyarrow.csv.write_csv(pa.table(columns, names), path)
    return path


def commands(settings: Settings, *lines: list[object]) -> Timings:
    env = os.environ | {
        f"FOLDIN_{n.upper()}": getattr(settings, n) for n in ("store", "bootstrap", "prefix")
    }
    run = partial(subprocess.run, check=True, capture_output=True, env=env)
    return {
        f"`foldin {line[0]}`": seconds(
            partial(run, [sys.executable, "-m", "foldin_cli", *map(str, line)])
        )
        for line in lines
    }


def calls(store: str, known: Ratings, later: Ratings) -> Timings:
    model, one, rows = foldin.load(store), later[:1], np.arange(200_000)
    many = Ratings(rows // 10, later[rows % len(later)].items, later.values[rows % len(later)])
    users, items, snapshot = (
        list(known.users[:100_000]),
        list(known.items[:100_000]),
        Store(store).open(),
    )
    return {
        "Writing a snapshot": seconds(
            lambda: Store(f"{store}-copy").promote(snapshot, None, 16, None)
        ),
        "`load`": typical(lambda: foldin.load(store), 3),
        "`fold_in`, one rating": typical(lambda: model.fold_in(one), 501),
        "`fold_in`, 20,000 users with 10": typical(lambda: model.fold_in(many), 3),
        "`predict`, one pair": typical(lambda: model.predict(users[:1], items[:1]), 501),
        "`predict`, 100,000 pairs": typical(lambda: model.predict(users, items), 5),
        "`recommend`": typical(lambda: model.recommend(users[0]), 501),
    }


def endpoints(settings: Settings, folder: Path) -> Timings:
    url = f"http://127.0.0.1:{(port := free_port())}"
    serve = [*command("serve", settings), "--port", str(port)]

    def ask(method: str, path: str, body: object = None) -> None:
        session.request(method, url + path, json=body).raise_for_status()

    def wait_until_ready() -> None:
        while server.poll() is None:
            time.sleep(0.02)
            with suppress(requests.RequestException):
                return ask("GET", "/readyz")
        raise RuntimeError("the server has ended")

    with child_process(serve, folder / "serve.log") as server, requests.Session() as session:
        found = {"`foldin serve`, until ready": seconds(wait_until_ready)}
        return found | {
            f"`{name}`": typical(partial(ask, name.split()[0], *own), 41)
            for name, own in REQUESTS.items()
        }


def replica_ready(settings: Settings) -> None:
    with foldin.Replica(settings.bootstrap, settings.prefix):
        pass


def input_files(folder: Path, known: Ratings, later: Ratings) -> list[Path]:
    """To train on, to produce, and to evaluate. The last has MovieLens 100K's proportions."""
    side = (len(later) / 100_000) ** 0.5
    sample = synthetic_ratings(int(943 * side), int(1682 * side), len(later))
    return [written(folder / f"{n}.csv", own) for n, own in enumerate((known, later, sample))]


def measure(
    settings: Settings, rank: int, known: Ratings, later: Ratings, files: list[Path]
) -> Timings:
    folder, (file, more, sample) = Path(settings.store).parent, files
    model = "--rank", rank, "--sweeps", 3
    run = partial(commands, settings)
    found = run(["--help"], ["train", file, *model])
    found |= calls(settings.store, known, later)
    found |= run(["predict", "u1", "i1"], ["recommend", "u1"], ["export", folder / "v.parquet"])
    with running_worker(settings, folder / "worker.log") as worker:
        published = partial(wait_until_caught_up, settings, worker)
        found["`foldin stream`, until all is published"] = seconds(partial(published, 1))
        found["`Replica`, until ready"] = seconds(partial(replica_ready, settings))
        found |= run(["produce", more])
        published(1)
        found |= run(
            ["check"], ["tail", "--from-start", "--limit", 1], ["status"], ["dlq"], ["topics"]
        )
        found |= run(["forget", "u4"], ["accept-gap"], ["config"]) | endpoints(settings, folder)
        found |= run(["retrain"])
        found["The swap after it"] = seconds(partial(published, 2))
    found |= run(["snapshots"], ["signal-drift", "why"], ["rollback"], ["resume"])
    return found | run(["evaluate", sample, *model, "--out", folder / "evaluation"])


def main() -> None:
    columns = {}
    with TemporaryDirectory() as shared, running_broker(Path(shared, "kafka")) as broker:
        for size, scale in SCALES.items():
            known, later = trained_and_later(int(100_000 * scale**0.5), scale)
            files = input_files(Path(shared), known, later)
            for rank in RANKS:
                with TemporaryDirectory() as folder:
                    settings = Settings(f"{folder}/store", broker.bootstrap, f"{size}.{rank}.")
                    columns[f"{size}, {rank}"] = measure(settings, rank, known, later, files)
                print(size, rank, "done", file=sys.stderr)
    cells = {name: [1000 * own[name] for own in columns.values()] for name in columns["10M, 8"]}
    rows = [
        [name, *(f"{ms:,.0f}" if ms >= 9.95 else f"{ms:.2g}" for ms in own)]
        for name, own in cells.items()
    ]
    publish("calls", ["Milliseconds; ratings, rank", *columns], rows)


if __name__ == "__main__":
    main()
