"""Matrix factorization that stays fresh: train once, then fold new ratings in."""

from importlib import import_module
from typing import TYPE_CHECKING

from foldin.errors import FoldinError

if TYPE_CHECKING:
    from foldin.files import read_ratings
    from foldin.model import Model, load, train
    from foldin.ratings import Ratings
    from foldin.replica import Replica

__all__ = ["FoldinError", "Model", "Ratings", "Replica", "load", "read_ratings", "train"]

# Imported on first use, so that the command line starts without numba.
_HOMES = {
    "Model": "model",
    "Ratings": "ratings",
    "Replica": "replica",
    "load": "model",
    "read_ratings": "files",
    "train": "model",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'foldin' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"foldin.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
