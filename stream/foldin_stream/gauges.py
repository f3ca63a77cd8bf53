"""Metrics of the whole system. Only the worker that reports exports them."""

import math
from contextlib import suppress

import msgspec
from prometheus_client import REGISTRY, CollectorRegistry, Gauge

from foldin.drift.reference import SEGMENTS, Errors
from foldin.drift.verdict import LEVELS, RULES
from foldin.ids import KINDS
from foldin.store import Store
from foldin.times import as_time
from foldin.wire.reports import Report

_own = CollectorRegistry(auto_describe=True)


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    return Gauge(f"foldin_{name}", meaning, labels, registry=_own)


VERDICT = _gauge("verdict", "1 for the verdict that holds, else 0", "level")
SIGNAL = _gauge("drift_signal_ratio", "What the verdict rests on", "signal")
SIGNAL_ERROR = _gauge("drift_signal_error_ratio", "Its standard error", "signal")
ERROR = _gauge("prediction_error", "In rating points", "measure", "predictor", "segment")
SHARE = _gauge("input_share_ratio", "Of the latest ratings", "of")
MOVEMENT = _gauge("factor_movement", "Mean change in an updated id's predicted ratings", "kind")
MODEL_CREATED = _gauge("model_created_timestamp_seconds", "When the store's newest was made")
NEWEST_MODEL = _gauge("newest_model", "The store's")
REJECTIONS = _gauge("gate_rejections", "Candidates rejected since the store's newest model")
RETRAINER = _gauge("retrainer_up", "Whether foldin retrain --watch has been heard from lately")
LOG_RECORDS = _gauge("log_records", "Records that the log holds")
INPUT_RETENTION = _gauge("input_retention_seconds", "Of the ratings topic")


def show(report: Report) -> None:
    """A figure that there is no data for is NaN."""
    drift = report.drift
    for level in LEVELS:
        VERDICT.labels(level).set(level == drift.verdict.level)
    for name in RULES:
        signal = drift.verdict.signals.get(name)
        SIGNAL.labels(name).set(signal.value if signal else math.nan)
        SIGNAL_ERROR.labels(name).set(signal.standard_error if signal else math.nan)
    for segment, found in (
        ("all", drift.overall),
        *((at, drift.segments.get(at)) for at in SEGMENTS),
    ):
        _show_errors("live", segment, found.live if found else None)
        _show_errors("frozen", segment, found.frozen if found else None)
    for name in "new_users", "new_items", "unsettled":
        SHARE.labels(name).set(drift.shares.get(name, math.nan))
    for kind in KINDS:
        MOVEMENT.labels(kind).set(drift.movement.get(kind, math.nan))
    RETRAINER.set(report.retrainer is not None)


def show_store(store: Store) -> None:
    manifest = store.current()
    NEWEST_MODEL.set(model := manifest.model if manifest else 0)
    MODEL_CREATED.set(as_time(manifest.created) / 1000 if manifest else math.nan)
    REJECTIONS.set(len(store.journal.rejections(model)))
    for segment in SEGMENTS:
        errors = manifest.facts.reference.errors.get(segment) if manifest else None
        _show_errors("reference", segment, errors)


def export() -> None:
    REGISTRY.register(_own)


def hide() -> None:
    with suppress(KeyError):
        REGISTRY.unregister(_own)


def _show_errors(predictor: str, segment: str, errors: Errors | None) -> None:
    values = msgspec.structs.asdict(errors or Errors(math.nan, math.nan, math.nan))
    for measure, value in values.items():
        ERROR.labels(measure, predictor, segment).set(value)
