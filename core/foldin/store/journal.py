"""What the store notes beside its models: rejections, signs of drift, and ends of pauses."""

import uuid

import msgspec
from upath import UPath

from foldin.places import entries, failing_as
from foldin.store import files
from foldin.store.manifest import Manifest
from foldin.store.reviews import Rejection, Review
from foldin.times import now, show_time


class Journal:
    """Each note names the model that was current, and so lapses with it."""

    def __init__(self, root: UPath) -> None:
        self._folder = root / "journal"

    def reject(self, parent: int, review: Review) -> None:
        what = f"rejected-{now()}-{uuid.uuid4().hex[:8]}"
        self._note(parent, what, Rejection(parent, show_time(now()), review))

    def rejections(self, parent: int) -> list[Rejection]:
        """Oldest first."""
        with failing_as(f"read {self._folder}"):
            names = entries(self._folder)
        start = self._path(parent, "rejected").stem
        paths = (self._folder / name for name in names if name.startswith(start))
        return [files.decode(path, None, Rejection) for path in paths]

    def signal_drift(self, model: int, reason: str) -> None:
        self._note(model, "drift", reason)

    def drift(self, model: int) -> str | None:
        path = self._path(model, "drift")
        return files.decode(path, None, str) if files.exists(path) else None

    def resume(self, model: int) -> None:
        self._note(model, "resumed", show_time(now()))

    def is_paused(self, manifest: Manifest) -> bool:
        return manifest.review.pauses and not files.exists(self._path(manifest.model, "resumed"))

    def _note(self, model: int, what: str, document: object) -> None:
        files.make_folder(self._folder)
        files.write(self._path(model, what), msgspec.json.encode(document))

    def _path(self, model: int, what: str) -> UPath:
        return self._folder / f"{model:08}-{what}.json"
