"""A folder of snapshots. Model `n` exists once `models/n.json` does, and that happens once."""

import os
import shutil
import uuid
from collections import deque
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec
import pyarrow as pa

from foldin.compiled import in_parallel
from foldin.errors import StoreError
from foldin.snapshot import Snapshot
from foldin.store import files
from foldin.store.journal import Journal
from foldin.store.manifest import FORMAT, LogPosition, Manifest, Promotion, StoredPrior
from foldin.store.reviews import Review
from foldin.store.tables import Table, from_tables, to_tables
from foldin.times import now, show_time

_MANIFEST = "manifest.json"
_PRUNED = "pruned"
_READ_AHEAD = 2


class Store:
    def __init__(self, location: str | os.PathLike[str]) -> None:
        text = os.fspath(location)
        if text.startswith("file://"):
            text = unquote(urlsplit(text).path)
        elif "://" in text:
            raise StoreError(f"the store must be a folder, not {urlsplit(text).scheme}://")
        self.root = Path(text).expanduser()
        self.journal = Journal(self.root)

    def newest(self) -> int:
        """The number of the current model, or 0."""
        try:
            names = [path.stem for path in (self.root / "models").iterdir()]
        except FileNotFoundError:
            return 0
        except OSError as error:
            raise StoreError(f"cannot read the store {self.root}: {error.strerror}") from None
        return max(map(int, filter(str.isdecimal, names)), default=0)

    def current(self) -> Manifest | None:
        return self.manifest(model) if (model := self.newest()) else None

    def serving(self) -> Manifest:
        """The current manifest, which there must be."""
        if manifest := self.current():
            return manifest
        raise StoreError(f"there is no snapshot in {self.root}: run foldin train FILE")

    def newest_readable(self) -> Manifest | None:
        """The current manifest or, if that is damaged, the newest that is not."""
        for model in range(self.newest(), 1, -1):
            with suppress(StoreError):
                return self.manifest(model)
        return self.manifest(1) if self.newest() else None

    def manifest(self, model: int) -> Manifest:
        record = files.decode(self._record(model), None, Promotion)
        if record.format > FORMAT:
            raise StoreError(f"model {model} has format {record.format}: upgrade foldin to open it")
        return files.decode(self.root / record.folder / _MANIFEST, record.manifest_sha256, Manifest)

    def open(
        self,
        manifest: Manifest | None = None,
        shards: Collection[int] | None = None,
        mapped: bool = False,
    ) -> Snapshot:
        """A snapshot, by default the current one, with the ratings of some or all shards."""
        manifest = manifest or self.serving()
        if self.is_pruned(manifest):
            raise StoreError(f"model {manifest.model} has been pruned from {self.root}")

        def read(name: str) -> Table:
            data = files.read(self.root / manifest.folder / name, manifest.sha256[name])
            return pa.ipc.open_file(data).read_all()

        def read_each(names: list[str]) -> Iterator[Table]:
            """A few are read and checked ahead of the one that is being used."""
            with ThreadPoolExecutor(_READ_AHEAD) as pool:
                jobs = deque(pool.submit(read, name) for name in names[:_READ_AHEAD])
                for name in names[_READ_AHEAD:]:
                    jobs.append(pool.submit(read, name))
                    yield jobs.popleft().result()
                yield from (job.result() for job in jobs)

        wanted = range(manifest.shards) if shards is None else shards
        snapshot = from_tables(manifest, wanted, read_each, mapped)
        pa.default_memory_pool().release_unused()
        return snapshot

    def promote(
        self,
        snapshot: Snapshot,
        parent: Manifest | None,
        shards: int,
        log: LogPosition | None,
        review: Review = Review(),
    ) -> Manifest:
        """Write a snapshot and make it the parent's successor, unless it has one by now."""
        model = parent.model + 1 if parent else 1
        folder = self.root / "snapshots" / f"{model:08}-{uuid.uuid4().hex[:12]}"
        record = folder / "promotion.json"
        try:
            (self.root / "models").mkdir(parents=True, exist_ok=True)
            folder.mkdir(parents=True)
            manifest = Manifest(
                format=FORMAT,
                model=model,
                store_id=parent.store_id if parent else uuid.uuid4().hex,
                folder=folder.relative_to(self.root).as_posix(),
                created=show_time(now()),
                shards=shards,
                log=log,
                facts=snapshot.facts,
                review=review,
                priors={
                    kind: StoredPrior(*(part.tolist() for part in side.factors.prior))
                    for kind, side in snapshot.sides.items()
                },
                sha256=dict(
                    in_parallel(partial(_write_table, folder), [*to_tables(snapshot, shards)])
                ),
            )
            digest = files.write(folder / _MANIFEST, msgspec.json.encode(manifest))
            files.write(record, msgspec.json.encode(Promotion(FORMAT, manifest.folder, digest)))
            for path in (folder, folder.parent, self.root):
                files.sync(path)
            # A link appears whole, and fails if the name is taken.
            self._record(model).hardlink_to(record)
        except BaseException as error:
            if not (record.exists() and record.stat().st_nlink > 1):
                shutil.rmtree(folder, ignore_errors=True)
            # The winner may have pruned our folder before we got as far as the link.
            if isinstance(error, OSError) and self._record(model).exists():
                raise StoreError(f"another writer made model {model} first: run again") from None
            if isinstance(error, OSError):
                raise StoreError(
                    f"cannot write to the store {self.root}: {error.strerror}"
                ) from None
            raise
        files.sync(self.root / "models")
        return manifest

    def prune(self, oldest_kept: int) -> None:
        """Drop older models' tables, and what writers who lost or died have left behind."""
        newest = self.newest()
        with files.failing_as(f"prune {self.root}"):
            for folder in (self.root / "snapshots").glob("[0-9]" * 8 + "-*"):
                model = int(folder.name[:8])
                if model > newest:
                    continue  # someone may be writing it
                winner = self.root / files.decode(self._record(model), None, Promotion).folder
                if folder != winner and winner.exists():
                    shutil.rmtree(folder, ignore_errors=True)
                elif model < oldest_kept:
                    (folder / _PRUNED).touch()
                    for table in folder.glob("*.arrow"):
                        table.unlink(missing_ok=True)

    def is_pruned(self, manifest: Manifest) -> bool:
        return (self.root / manifest.folder / _PRUNED).exists()

    def _record(self, model: int) -> Path:
        return self.root / "models" / f"{model:08}.json"


def _write_table(folder: Path, named: tuple[str, Table]) -> tuple[str, str]:
    name, table = named
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)
    return name, files.write(folder / name, sink.getvalue())
