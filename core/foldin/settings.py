"""Where things are, and what to call them."""

import os
import re
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from foldin.errors import InputError
from foldin.event_fields import EventFields
from foldin.recipe import Recipe

PASSED_ON = {
    "kafka": "FOLDIN_LIBRDKAFKA_",
    "registry": "FOLDIN_REGISTRY_",
    "spark": "FOLDIN_SPARK_CONF_",
}
"""Tables that a library checks, and how their variables begin."""
HIDDEN = "[hidden]"
_LEFT_BEHIND = "[left behind]"
_SECRET = re.compile(
    r"password|secret|passphrase|key\.pem|jaas|oauthbearer\.config|user\.info|token$|access.key"
)
_LOGIN = re.compile(r"(?<=://)[^/,]+(?=@)")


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


TOPICS = Names._fields[:8]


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
    factors_format: Literal["json", "avro"] = "json"
    model: dict[str, Any] = {}  # changes to the recipe
    topics: dict[str, Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]+$", max_length=249)]] = {}
    events: EventFields = EventFields()
    registry: dict[str, str | int] = {}  # for the schema registry's client
    kafka: dict[str, str | int | bool] = {}  # for librdkafka
    spark: dict[str, str | int | float | bool] = {}

    def __post_init__(self) -> None:
        if unknown := self.topics.keys() - TOPICS:
            raise InputError(f"topics: {unknown.pop()} is not one of {', '.join(TOPICS)}")
        topics = self.names[: len(TOPICS)]
        if twice := [name for name in topics if topics.count(name) > 1]:
            raise InputError(f"topics: {twice[0]} is given two jobs")
        if (self.registry or self.factors_format == "avro") and "url" not in self.registry:
            raise InputError("the schema registry needs a url in [registry]")

    @property
    def names(self) -> Names:
        return Names(*(self.prefix + name for name in Names()))._replace(**self.topics)

    @property
    def scale(self) -> tuple[float, float] | None:
        return Recipe().changed(scale=self.model.get("scale")).scale

    @property
    def secrets(self) -> dict[str, str]:
        """Kafka's, by the variables that would give them."""
        return {_variable(name): str(self.kafka[name]) for name in _secret_names(self.kafka)}

    @property
    def secret_values(self) -> list[str]:
        tables: list[dict[str, Any]] = [self.kafka, self.registry, self.spark]
        values = [table[name] for table in tables for name in _secret_names(table)]
        values += [self.serve_token, *_LOGIN.findall(str(self.registry.get("url")))]
        return [value for value in values if isinstance(value, str)]

    def to_travel(self) -> "Settings":
        """For another process, whose own variables must give the secrets."""
        blanks = dict.fromkeys(_secret_names(self.kafka), _LEFT_BEHIND)
        unneeded: dict[str, Any] = {"spark": {}, "registry": {}, "factors_format": "json"}
        return msgspec.structs.replace(
            self, kafka=self.kafka | blanks, serve_token=None, **unneeded
        )

    def on_arrival(self) -> "Settings":
        wanted = [name for name, value in self.kafka.items() if value == _LEFT_BEHIND]
        try:
            found = {name: os.environ[_variable(name)] for name in wanted}
        except KeyError as missing:
            raise InputError(
                f"secrets are not sent to Spark's executors: set {missing.args[0]} on them"
            ) from None
        return msgspec.structs.replace(self, kafka=self.kafka | found)

    def shown(self) -> dict[str, Any]:
        """Every setting that has a value, with secrets hidden."""
        fields = msgspec.to_builtins(self) | {"serve_token": self.serve_token and HIDDEN}
        for table in PASSED_ON:
            fields[table] |= dict.fromkeys(_secret_names(fields[table]), HIDDEN)
        if url := fields["registry"].get("url"):
            fields["registry"]["url"] = _LOGIN.sub(HIDDEN, url)
        fields["topics"] = {topic: getattr(self.names, topic) for topic in TOPICS}
        fields["model"] = {key: 0 if value is None else value for key, value in self.model.items()}
        return {name: value for name, value in fields.items() if value is not None}


def _secret_names(table: dict[str, Any]) -> list[str]:
    return [name for name, value in table.items() if _SECRET.search(name.lower()) and value]


def _variable(name: str) -> str:
    return PASSED_ON["kafka"] + name.upper().replace(".", "_")
