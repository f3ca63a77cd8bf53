"""A folder of snapshots. Model `n` exists once `models/n.json` does, and that happens once."""

import re
import uuid
from collections.abc import Collection
from contextlib import suppress

import msgspec
from upath import UPath

from foldin.errors import StoreError
from foldin.history import History
from foldin.ids import Kind
from foldin.parts import LOCAL, Parts
from foldin.places import Location, entries, failing_as, is_local, place
from foldin.snapshot import Snapshot
from foldin.store import files
from foldin.store.journal import Journal
from foldin.store.manifest import FORMAT, LogPosition, Manifest, Promotion, StoredPrior
from foldin.store.reviews import Review
from foldin.store.tables import Checksums, Tables, write_forgotten, write_side
from foldin.times import now, show_time

_MANIFEST = "manifest.json"
_PRUNED = "pruned"


class Store:
    def __init__(self, location: Location) -> None:
        self.root = place(location)
        self.journal = Journal(self.root)
        self.look_seconds = 0.25 if is_local(self.root) else 2.0  # a bucket bills each look

    def newest(self) -> int:
        """The number of the current model, or 0."""
        numbers = (name.removesuffix(".json") for name in self._names("models"))
        return max(map(int, filter(str.isdecimal, numbers)), default=0)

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
        record = self._promotion(model)
        if record.format > FORMAT:
            raise StoreError(f"model {model} has format {record.format}: upgrade foldin to open it")
        return files.decode(self.root / record.folder / _MANIFEST, record.manifest_sha256, Manifest)

    def tables(self, manifest: Manifest) -> Tables:
        if self.is_pruned(manifest):
            raise StoreError(f"model {manifest.model} has been pruned from {self.root}")
        return Tables(self.root / manifest.folder, manifest)

    def open(
        self,
        manifest: Manifest | None = None,
        shards: Collection[int] | None = None,
        mapped: bool = False,
    ) -> Snapshot:
        """A snapshot, by default the current one, with the ratings of some or all shards."""
        manifest = manifest or self.serving()
        wanted = range(manifest.shards) if shards is None else shards
        return self.tables(manifest).snapshot(wanted, mapped)

    def promote(
        self,
        snapshot: Snapshot,
        parent: Manifest | None,
        shards: int,
        log: LogPosition | None,
        review: Review = Review(),
        histories: dict[Kind, Parts[History]] | None = None,
    ) -> Manifest:
        """Write a snapshot and make it the parent's successor, unless it has one by now.

        `histories` are its ratings, if an engine holds them.
        """
        model = parent.model + 1 if parent else 1
        name = f"snapshots/{model:08}-{uuid.uuid4().hex[:12]}"
        folder, checksums = self.root / name, Checksums()
        try:
            files.make_folder(self.root / "models")
            files.make_folder(folder)
            for kind, side in snapshot.sides.items():
                history = histories[kind] if histories else LOCAL.holding(side.history)
                checksums |= write_side(folder, kind, side, history, shards)
            checksums |= write_forgotten(folder, snapshot.forgotten)
            manifest = Manifest(
                format=FORMAT,
                model=model,
                store_id=parent.store_id if parent else uuid.uuid4().hex,
                folder=name,
                created=show_time(now()),
                shards=shards,
                log=log,
                facts=snapshot.facts,
                review=review,
                priors={
                    kind: StoredPrior(*(part.tolist() for part in side.factors.prior))
                    for kind, side in snapshot.sides.items()
                },
                sha256=checksums,
            )
            digest = self._write_manifest(folder / _MANIFEST, manifest)
        except BaseException as error:
            with suppress(StoreError):
                files.remove(folder)
            # The winner may have pruned our folder under our hands.
            if isinstance(error, StoreError) and self.newest() >= model:
                raise _beaten_to(model) from None
            raise
        self._claim(model, Promotion(FORMAT, name, digest))
        return manifest

    def prune(self, oldest_kept: int) -> None:
        """Drop older models' tables, and what writers who lost or died have left behind."""
        newest, names = self.newest(), self._names("snapshots")
        for name in filter(re.compile(r"\d{8}-").match, names):
            model, folder = int(name[:8]), self.root / "snapshots" / name
            if model > newest:
                continue  # someone may be writing it
            winner = self._promotion(model).folder.removeprefix("snapshots/")
            if name != winner and winner in names:
                files.remove(folder)
            elif model < oldest_kept:
                inside = self._names(f"snapshots/{name}")
                if _PRUNED not in inside:
                    files.write(folder / _PRUNED, b"")
                for table in (own for own in inside if own.endswith(".arrow")):
                    files.remove(folder / table)

    def is_pruned(self, manifest: Manifest) -> bool:
        return files.exists(self.root / manifest.folder / _PRUNED)

    def _write_manifest(self, path: UPath, manifest: Manifest) -> str:
        """Twice, to learn that the store refuses to create what it has."""
        digest = files.write(path, data := msgspec.json.encode(manifest))
        try:
            files.create(path, data)
        except StoreError:
            return digest
        raise StoreError(f"{self.root} ignores If-None-Match, so two writers could both win")

    def _claim(self, model: int, promotion: Promotion) -> None:
        """The record decides, not the reply: a write that was retried may have refused itself."""
        try:
            files.create(self._record(model), msgspec.json.encode(promotion))
        except StoreError:
            if self.newest() < model:
                raise  # the write may yet arrive, so its folder stays
        if self._promotion(model) != promotion:
            files.remove(self.root / promotion.folder)
            raise _beaten_to(model)

    def _names(self, folder: str) -> list[str]:
        with failing_as(f"read the store {self.root}"):
            return list(entries(self.root / folder))

    def _promotion(self, model: int) -> Promotion:
        return files.decode(self._record(model), None, Promotion)

    def _record(self, model: int) -> UPath:
        return self.root / "models" / f"{model:08}.json"


def _beaten_to(model: int) -> StoreError:
    return StoreError(f"another writer made model {model} first: run again")
