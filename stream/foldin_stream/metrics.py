"""Every metric that the stream exports."""

from typing import get_args

from prometheus_client import Counter, Gauge, Histogram

from foldin.wire.ratings import Reason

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

for _reason in get_args(Reason):
    DEAD_LETTERS.labels(_reason)
for _kind in ("snapshot", "transaction", "commit", "order"):
    ERRORS.labels(_kind)
