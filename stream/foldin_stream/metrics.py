"""The metrics that each worker exports of its own work."""

from typing import get_args

from prometheus_client import Counter, Gauge, Histogram

from foldin.wire.ratings import Reason

LATENCY_BOUNDS = 0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 15, 60, 300, 3600
EVENTS = Counter("foldin_events", "Rating events accepted into the log")
DEAD_LETTERS = Counter("foldin_dead_letters", "Events sent to the dead-letter topic", ["reason"])
UPDATES = Counter("foldin_updates", "Vectors and tombstones committed to the factors topic")
ERRORS = Counter("foldin_errors", "Failures that the worker got over", ["kind"])
LAG = Gauge("foldin_lag_records", "Records of this worker's partitions not yet handled", ["stage"])
MODEL = Gauge("foldin_model", "The model that this worker folds into, or 0")
UNPUBLISHED = Gauge(
    "foldin_unpublished_shards", "Shards of this worker that a swap has yet to finish"
)
BATCH_SECONDS = Histogram("foldin_batch_seconds", "Time to handle one batch", ["stage"])
BATCH_EVENTS = Histogram(
    "foldin_batch_events", "Events in one batch", ["stage"], buckets=[10**n for n in range(7)]
)
LATENCY = Histogram(
    "foldin_latency_seconds",
    "From the sending of a batch's oldest event to the commit of its vectors",
    buckets=LATENCY_BOUNDS,
)
READ_THROUGH = Gauge(
    "foldin_read_through_timestamp_seconds", "This worker has read the input sent up to then"
)

READ_THROUGH.set_to_current_time()
for _reason in get_args(Reason):
    DEAD_LETTERS.labels(_reason)
for _kind in ("snapshot", "transaction", "commit", "order", "report", "registry"):
    ERRORS.labels(_kind)


def values(gauge: Gauge) -> dict[str, float]:
    """By label."""
    samples = (sample for family in gauge.collect() for sample in family.samples)
    return {"".join(sample.labels.values()): sample.value for sample in samples}


def counts() -> dict[tuple[str, str], float]:
    """What reports are made of, by short name and by label."""
    wanted = {"_total", "_sum", "_count"}
    return {
        (
            sample.name.removeprefix("foldin_").removesuffix("_total"),
            "".join(sample.labels.values()),
        ): sample.value
        for metric in (EVENTS, DEAD_LETTERS, BATCH_SECONDS, BATCH_EVENTS, LATENCY)
        for family in metric.collect()
        for sample in family.samples
        if sample.name.removeprefix(family.name) in ({"_bucket"} if metric is LATENCY else wanted)
    }
