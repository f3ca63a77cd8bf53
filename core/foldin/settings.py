"""Where things are, and what to call them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from foldin.errors import InputError
from foldin.recipe import Recipe

_KAFKA_VARIABLE = "FOLDIN_LIBRDKAFKA_"
_LEFT_BEHIND = "[left behind]"
_SECRET = re.compile(r"password|secret|passphrase|key\.pem|jaas|oauthbearer\.config")


class Names(NamedTuple):
    """Topics, consumer groups, and how transactional ids begin."""

    ratings: str = "ratings"
    dead_letters: str = "ratings.dlq"
    log: str = "foldin.log"
    bookmarks: str = "foldin.bookmarks"
    factors: str = "factors"
    models: str = "foldin.models"
    stats: str = "foldin.stats"
    reports: str = "foldin.reports"
    intake_group: str = "foldin.intake"
    fold_group: str = "foldin.fold"
    reader_group: str = "foldin.reader"  # never joined, but librdkafka wants a name
    transactions: str = "foldin.fold."


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    store: str = "store"
    bootstrap: str = "localhost:9092"
    prefix: Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]*$", max_length=200)] = ""
    shards: Annotated[int, Meta(ge=1, le=1000)] = 16
    engine: Literal["local", "spark"] = "local"
    spark_master: Annotated[str, Meta(pattern="^(local|spark://|yarn|k8s://)")] | None = None
    retrain_after: Annotated[float, Meta(gt=0)] = 0.1  # new ratings, as a share of the snapshot's
    retrain_after_events: Annotated[int, Meta(ge=0)] = 5_000_000
    retrain_after_hours: Annotated[float, Meta(ge=0)] = 24.0
    cool_down_minutes: Annotated[float, Meta(ge=0)] = 10.0
    keep_snapshots: Annotated[int, Meta(ge=2)] = 5
    republish_rate: Annotated[int, Meta(ge=1)] = 50_000  # vectors a second, for each worker
    log_format: Literal["text", "json"] | None = None
    metrics_host: str = "127.0.0.1"
    metrics_port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    serve_host: str = "127.0.0.1"
    serve_port: Annotated[int, Meta(ge=1, le=65535)] = 8080
    serve_token: Annotated[str, Meta(min_length=16)] | None = None
    items: str | None = None  # a file of ids and titles
    oauth_callback: str | None = None
    model: dict[str, Any] = {}  # changes to the recipe
    kafka: dict[str, str | int | bool] = {}  # for librdkafka
    spark: dict[str, str | int | float | bool] = {}

    @property
    def names(self) -> Names:
        return Names(*(self.prefix + name for name in Names()))

    @property
    def scale(self) -> tuple[float, float] | None:
        return Recipe().changed(scale=self.model.get("scale")).scale

    @property
    def secrets(self) -> dict[str, str]:
        """Kafka's, by the variables that would give them."""
        return {_variable(name): str(self.kafka[name]) for name in self._secret_names()}

    def to_travel(self) -> "Settings":
        """For another process, whose own variables must give the secrets."""
        blanks = dict.fromkeys(self._secret_names(), _LEFT_BEHIND)
        return msgspec.structs.replace(self, kafka=self.kafka | blanks, spark={}, serve_token=None)

    def on_arrival(self) -> "Settings":
        wanted = [name for name, value in self.kafka.items() if value == _LEFT_BEHIND]
        try:
            found = {name: os.environ[_variable(name)] for name in wanted}
        except KeyError as missing:
            raise InputError(
                f"secrets are not sent to Spark's executors: set {missing.args[0]} on them"
            ) from None
        return msgspec.structs.replace(self, kafka=self.kafka | found)

    def _secret_names(self) -> list[str]:
        return [name for name, value in self.kafka.items() if _SECRET.search(name) and value]


def read_settings(file: Path | None, **options: Any) -> Settings:
    """Settings from a TOML file, overridden by those options that are not None."""
    given = {name: value for name, value in options.items() if value is not None}
    recipe = {name: given.pop(name) for name in Recipe.__struct_fields__ if name in given}
    try:
        stored = msgspec.toml.decode(file.read_text("utf-8-sig")) if file else {}
        if isinstance(kafka := stored.get("kafka", {}), dict):
            given["kafka"] = dict(_dotted(kafka)) | _kafka_variables()
        if isinstance(spark := stored.get("spark", {}), dict):
            given["spark"] = dict(_dotted(spark))
        if token := os.environ.get("FOLDIN_SERVE_TOKEN"):  # a flag would show in ps
            given["serve_token"] = token
        settings = msgspec.convert(stored | given, Settings)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except msgspec.ValidationError as error:
        raise InputError.from_validation(error) from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{file} is not TOML in UTF-8: {error}") from None
    model = settings.model | recipe
    if model.get("sweeps") == 0:  # neither TOML nor a flag can say None
        model["sweeps"] = None
    settings = msgspec.structs.replace(settings, model=model)
    # The stored recipe may be the plain one, so regularization alone is not yet an error.
    Recipe(plain=True).changed(**settings.model)
    return settings


def _dotted(table: dict[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted `security.protocol` as a table within a table."""
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{above}{name}.")
        else:
            yield above + name, value


def _variable(name: str) -> str:
    return _KAFKA_VARIABLE + name.upper().replace(".", "_")


def _kafka_variables() -> dict[str, str]:
    return {
        name.removeprefix(_KAFKA_VARIABLE).lower().replace("_", "."): value
        for name, value in os.environ.items()
        if name.startswith(_KAFKA_VARIABLE)
    }
