"""Options that several commands take. Each can also be set as FOLDIN_<NAME>."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _option(name: str, metavar: str | None, text: str, panel: str | None = None) -> Any:
    variable = f"FOLDIN_{name.upper().replace('-', '_')}"
    flag = f"--{name}" if metavar else f"--{name}/--no-{name}"
    return typer.Option(
        flag, metavar=metavar, envvar=variable, help=text, show_default=False, rich_help_panel=panel
    )


_COMMON = "Common options"
Store = Annotated[str | None, _option("store", "URI", "Snapshots. Default: ./store", _COMMON)]
Bootstrap = Annotated[
    str | None, _option("bootstrap", "HOST:PORT", "Kafka. Default: localhost:9092", _COMMON)
]
Prefix = Annotated[
    str | None, _option("prefix", "NAME", "Put before every topic and group name.", _COMMON)
]
Config = Annotated[Path | None, _option("config", "FILE", "Settings in TOML.", _COMMON)]

Engine = Annotated[str | None, _option("engine", "local|spark", "Where to train. Default: local")]
MetricsPort = Annotated[int | None, _option("metrics-port", "P", "Serve Prometheus metrics.")]

_MODEL = "Model (unset: as in the current snapshot)"
Rank = Annotated[int | None, _option("rank", "N", "Factors, 1 to 256. At first: 32", _MODEL)]
Sweeps = Annotated[int | None, _option("sweeps", "N", "0: until no gain. At first: 0", _MODEL)]
Seed = Annotated[int | None, _option("seed", "N", "At first: 0", _MODEL)]
Plain = Annotated[bool | None, _option("plain", None, "No biases, one fixed λ.", _MODEL)]

EXPERIMENTS = "fold-in, sgd, time, settled, replay, convergence or ranking. Default: all."
