"""Where the stream's CPU time goes, for JSON and for Avro, and with ten times the backlog."""

import json
import signal
import time
from io import BytesIO

import fastavro
import psutil

from benchmarks.common import trained_and_later
from benchmarks.contenders import Backlog, Running, broker_and_store, running
from benchmarks.results import publish
from benchmarks.timed_worker import STEPS
from benchmarks.workers import memory
from foldin.kafka.registry import Registry
from foldin.ratings import Ratings
from foldin.settings import Settings
from foldin.wire.ratings import encode_events
from tests.registry import SCHEMAS, running_registry

WARM_UP, EVENTS = 20_000, 1_000_000
Records = list[tuple[str, bytes]]


def as_avro(events: Ratings, url: str) -> Records:
    text = (SCHEMAS / "rating-event.avsc").read_text()
    header = Registry(Settings(registry={"url": url})).register_values_of("r", text).to_bytes(5)
    schema, records = fastavro.parse_schema(json.loads(text)), []
    columns = events.users, events.items, events.values.tolist(), events.times.tolist()
    for row in zip(*columns, strict=True):
        event = dict(zip(("user", "item", "rating", "timestamp"), row, strict=True))
        fastavro.schemaless_writer(data := BytesIO(), schema, event)
        records.append((event["user"], header + data.getvalue()))
    return records


def cpu_seconds(worker: Running) -> dict[str, float]:
    worker.process.send_signal(signal.SIGUSR1)
    time.sleep(0.5)
    lines = [line for line in worker.log.read_text().splitlines() if line.startswith('{"spent')]
    spent = {step: json.loads(lines[-1])["spent"].get(step, 0) for step in STEPS}
    (broker,) = (own for own in psutil.Process().children() if own.name() == "java")
    rest = sum(psutil.Process(worker.process.pid).cpu_times()[:2]) - sum(spent.values())
    return spent | {
        "librdkafka's threads, and the rest": rest,
        "The broker": sum(broker.cpu_times()[:2]),
    }


def measure(settings: Settings, records: Records, env: dict[str, str]) -> dict[str, str]:
    with running("foldin timed", settings, env) as worker:
        backlog = Backlog(worker)
        backlog.hold(records[:WARM_UP])
        backlog.release()
        backlog.hold(records[WARM_UP:])
        before, taken, after = cpu_seconds(worker), backlog.release(), cpu_seconds(worker)
        peak, events = memory(worker.process)["peak"], len(records) - WARM_UP
    costs = {step: f"{1e6 * (after[step] - before[step]) / events:.2f}" for step in after}
    return costs | {
        "Thousand events a second": f"{events / taken / 1000:.0f}",
        "The worker's peak memory, MB": f"{peak / 1e6:,.0f}",
    }


def main() -> None:
    known, events = trained_and_later(WARM_UP + 3 * EVENTS)
    as_json = list(encode_events(events))
    with broker_and_store(known) as settings, running_registry() as registry:
        avro = (
            as_avro(events[: WARM_UP + EVENTS], registry.url),
            {"FOLDIN_REGISTRY_URL": registry.url},
        )
        measure(settings, as_json[: WARM_UP + EVENTS], {})  # warms the broker up
        columns = {
            "JSON, 1M": measure(settings, as_json[: WARM_UP + EVENTS], {}),
            "Avro, 1M": measure(settings, *avro),
            "JSON, 0.3M": measure(settings, as_json[: WARM_UP + 3 * EVENTS // 10], {}),
            "JSON, 3M": measure(settings, as_json, {}),
        }
    rows = [[step, *(own[step] for own in columns.values())] for step in columns["JSON, 1M"]]
    publish("costs", ["CPU microseconds an event", *columns], rows)


if __name__ == "__main__":
    main()
