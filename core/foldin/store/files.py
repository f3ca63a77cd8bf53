"""Reading and writing the store's files: durably, and with checksums."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import pyarrow as pa

from foldin.errors import StoreError

Document = TypeVar("Document")


@contextmanager
def failing_as(doing: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"cannot {doing}: {error.strerror}") from None


def write(path: Path, data: Any) -> str:
    """Gives the SHA-256."""
    path.write_bytes(data)
    sync(path)
    return hashlib.sha256(data).hexdigest()


def write_whole(path: Path, document: object) -> None:
    """A reader finds all of it or no file."""
    with failing_as(f"write {path}"):
        path.parent.mkdir(parents=True, exist_ok=True)
        write(partial := path.with_suffix(f".{uuid.uuid4().hex}"), msgspec.json.encode(document))
        partial.replace(path)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def read(path: Path, sha256: str | None) -> Any:
    with failing_as(f"read {path}"), path.open("rb") as file:
        # Arrow's pool reuses memory, and touching fresh memory costs more than reading.
        data = pa.allocate_buffer(os.fstat(file.fileno()).st_size)
        file.readinto(data)
    if sha256 is not None and hashlib.sha256(data).hexdigest() != sha256:
        raise StoreError(f"{path} is damaged: its checksum does not match")
    return data


def decode(path: Path, sha256: str | None, document: type[Document]) -> Document:
    try:
        return msgspec.json.decode(read(path, sha256), type=document)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise StoreError(f"{path} is damaged: {error}") from None
