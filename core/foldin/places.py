"""Where files are: on this machine or in an S3-compatible bucket, both by way of fsspec."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from upath import UPath

from foldin.errors import FoldinError, InputError, StoreError

Location = str | os.PathLike[str] | UPath


def place(location: Location) -> UPath:
    """Absolute, so that it means the same to Spark's executors."""
    if isinstance(location, UPath):
        return location
    text = os.fspath(location)
    scheme, is_uri, rest = text.partition("://")
    if not is_uri or scheme == "file":
        path = Path(unquote(urlsplit(text).path) if is_uri else text)
        return UPath(path.expanduser().absolute())
    if scheme != "s3":
        raise InputError(f"expected a path, file:// or s3://, not {scheme}://")
    if not (bucket := rest.partition("/")[0]) or {"@", ":"} & set(bucket):
        raise InputError("expected s3://BUCKET/PATH; keys and endpoint go in the AWS_* variables")
    if not find_spec("s3fs"):
        raise InputError('s3:// needs the extra: pip install ".[s3]"')
    return UPath(text.rstrip("/") + "/" * ("/" not in rest.rstrip("/")), use_listings_cache=False)


def is_local(path: UPath) -> bool:
    return not path.protocol


def entries(folder: UPath) -> dict[str, dict[str, Any]]:
    """What fsspec knows of each thing in a folder, in order of name. A missing one is empty."""
    try:
        found = folder.fs.ls(folder.path, detail=True)
    except FileNotFoundError:
        return {}
    named = {entry["name"].removeprefix(folder.path).strip("/"): entry for entry in found}
    return {name: named[name] for name in sorted(named) if name}


@contextmanager
def failing_as(doing: str, error_type: type[FoldinError] = StoreError) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # s3fs lets the errors of its clients through, and they share no base class.
        from_client = type(error).__module__.startswith(("botocore", "aiobotocore", "aiohttp"))
        if not (from_client or isinstance(error, OSError)):
            raise
        cause = getattr(error, "strerror", None) or str(error)
        if isinstance(error, FileNotFoundError) and "bucket" not in cause:
            cause = "No such file or directory"
        raise error_type(f"cannot {doing}: {cause}") from None
