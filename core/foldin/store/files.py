"""Reading and writing the store's files: whole, durably, and with checksums."""

import hashlib
import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import pyarrow as pa
from upath import UPath

from foldin.errors import StoreError
from foldin.places import failing_as, is_local

Document = TypeVar("Document")


def make_folder(folder: UPath) -> None:
    """A bucket has no folders to make."""
    with failing_as(f"write to {folder}"):
        if is_local(folder) and not folder.is_dir():
            make_folder(folder.parent)
            folder.mkdir(exist_ok=True)
            _sync(Path(folder.parent.path))


def write(path: UPath, data: Any) -> str:
    """A reader finds all of it or no file. Gives the SHA-256."""
    _put(path, data, "overwrite", os.replace)
    return hashlib.sha256(data).hexdigest()


def create(path: UPath, data: bytes) -> None:
    """The same, but it fails if the name is taken."""
    _put(path, data, "create", os.link)


def _put(path: UPath, data: Any, mode: str, name: Callable[[Path, Path], None]) -> None:
    with failing_as(f"write {path}"):
        if not is_local(path):
            path.fs.pipe_file(path.path, bytes(data), mode=mode)
            return
        # fsspec neither syncs a local file nor makes it appear whole.
        target = Path(path.path)
        unfinished = target.with_name(f".{uuid.uuid4().hex}")
        try:
            unfinished.write_bytes(data)
            _sync(unfinished)
            name(unfinished, target)
        finally:
            unfinished.unlink(missing_ok=True)
        _sync(target.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def remove(path: UPath) -> None:
    """A file, or a folder with all in it. Someone else may be doing the same."""
    with failing_as(f"remove {path}"), suppress(FileNotFoundError):
        path.fs.rm(path.path, recursive=True)


def exists(path: UPath) -> bool:
    with failing_as(f"read {path}"):
        return path.exists()


def read(path: UPath, sha256: str | None) -> Any:
    with failing_as(f"read {path}"), path.fs.open(path.path, cache_type="none") as file:
        # Arrow's pool reuses memory, and touching fresh memory costs more than reading.
        data = pa.allocate_buffer(file.size)
        file.readinto(data)
    if sha256 is not None and hashlib.sha256(data).hexdigest() != sha256:
        raise StoreError(f"{path} is damaged: its checksum does not match")
    return data


def decode(path: UPath, sha256: str | None, document: type[Document]) -> Document:
    try:
        return msgspec.json.decode(read(path, sha256), type=document)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise StoreError(f"{path} is damaged: {error}") from None
