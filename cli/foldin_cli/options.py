"""The options that become settings. Each can also be given as FOLDIN_<NAME>."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from foldin.configuration import read_settings
from foldin_cli.logs import hide_secrets

Command = Callable[..., None]
AsJson = Annotated[bool, typer.Option("--json", help="For programs.")]
COMMON = "store", "bootstrap", "prefix", "config"
ENGINE = "engine", "spark_master"
MODEL = "rank", "sweeps", "seed", "plain"
EXPERIMENTS = "fold-in, replay, ranking, settled, time, sgd or convergence. Default: all."

_OPTIONS: dict[str, tuple[type, str | None, str]] = {
    "store": (str, "URI", "A folder or s3://. Default: ./store"),
    "bootstrap": (str, "HOST:PORT", "Kafka. Default: localhost:9092"),
    "prefix": (str, "NAME", "Put before every topic and group name."),
    "config": (Path, "FILE", "Settings in TOML."),
    "engine": (str, "local|spark", "Where to train. Default: local"),
    "spark_master": (str, "URL", "Default: local[*]"),
    "serve_port": (int, "P", "Default: 8080"),
    "serve_host": (str, "ADDRESS", "Default: 127.0.0.1. Others need FOLDIN_SERVE_TOKEN."),
    "items": (str, "FILE", "Lines of an item's id and its title."),
    "metrics_port": (int, "P", "Serve /metrics, /healthz and /readyz."),
    "log_format": (str, "text|json", "Default: text on a terminal, else json"),
    "rank": (int, "N", "Factors, 1 to 256. Default: 32"),
    "sweeps": (int, "N", "Default: 0, until no gain."),
    "seed": (int, "N", "Default: 0"),
    "plain": (bool, None, "No biases, one fixed λ."),
}
_PANELS = dict.fromkeys(COMMON, "Common options") | dict.fromkeys(
    MODEL, "Model (a store's current snapshot gives the defaults)"
)


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command these options, and hand it their outcome as its first argument."""

    def decorate(command: Command) -> Command:
        def run(**values: Any) -> None:
            given = {name: values.pop(name) for name in names}
            settings = read_settings(given.pop("config", None), **given)
            hide_secrets(settings)
            command(settings, **values)

        _, *own = signature(command).parameters.values()
        parameters = [*own, *map(_parameter, names)]
        run.__name__, run.__doc__ = command.__name__, command.__doc__
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        run.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        return run

    return decorate


def _parameter(name: str) -> Parameter:
    kind, metavar, text = _OPTIONS[name]
    option = typer.Option(
        *([f"--{name.removeprefix('serve_')}"] if name.startswith("serve_") else []),
        metavar=metavar,
        envvar=f"FOLDIN_{name.upper()}",
        help=text,
        show_default=False,
        rich_help_panel=_PANELS.get(name),
    )
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
