"""Where things are, and what to call them."""

from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from foldin.errors import InputError
from foldin.recipe import Recipe


class Names(NamedTuple):
    """Topics and consumer groups."""

    ratings: str = "ratings"
    dead_letters: str = "ratings.dlq"
    log: str = "foldin.log"
    factors: str = "factors"
    models: str = "foldin.models"
    intake_group: str = "foldin.intake"
    fold_group: str = "foldin.fold"
    reader_group: str = "foldin.reader"  # never joined, but librdkafka wants a name


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    store: str = "store"
    bootstrap: str = "localhost:9092"
    prefix: Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]*$", max_length=200)] = ""
    shards: Annotated[int, Meta(ge=1, le=1000)] = 16
    engine: Literal["local", "spark"] = "local"
    spark_master: str | None = None
    retrain_after: Annotated[float, Meta(gt=0)] = 0.1  # new ratings, as a share of the snapshot's
    metrics_host: str = "127.0.0.1"
    metrics_port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    model: dict[str, Any] = {}  # changes to the recipe
    kafka: dict[str, str | int | bool] = {}  # for librdkafka

    @property
    def names(self) -> Names:
        return Names(*(self.prefix + name for name in Names()))

    @property
    def scale(self) -> tuple[float, float] | None:
        return Recipe().changed(scale=self.model.get("scale")).scale


def read_settings(file: Path | None, **options: Any) -> Settings:
    """Settings from a TOML file, overridden by those options that are not None."""
    given = {name: value for name, value in options.items() if value is not None}
    recipe = {name: given.pop(name) for name in Recipe.__struct_fields__ if name in given}
    try:
        stored = msgspec.toml.decode(file.read_text("utf-8-sig")) if file else {}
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
