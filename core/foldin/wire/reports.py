"""Records of foldin.reports, in JSON: the whole system at one moment, with the verdict."""

import msgspec

from foldin.drift.window import Drift
from foldin.wire.stats import Retrainer


class Pipeline(msgspec.Struct, frozen=True):
    workers: int
    events_a_second: float
    lag: dict[str, float]  # records, by stage
    latency: dict[str, float]  # seconds, by quantile
    batch_events: dict[str, float]  # means, by stage
    batch_seconds: dict[str, float]
    dead_letters: dict[str, float]  # since the report before, by reason


class Report(msgspec.Struct, frozen=True):
    time: int
    model: int  # 0: none is being folded into
    drift: Drift
    pipeline: Pipeline
    retrainer: Retrainer | None
    # Offsets of foldin.stats, for whoever reports next.
    window_from: int
    read_to: int


encode_report = msgspec.json.Encoder().encode
decode_report = msgspec.json.Decoder(Report).decode
