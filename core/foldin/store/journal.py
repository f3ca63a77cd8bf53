"""What the store notes beside its models: rejections, signs of drift, and ends of pauses."""

import uuid
from pathlib import Path

from foldin.store import files
from foldin.store.manifest import Manifest
from foldin.store.reviews import Rejection, Review
from foldin.times import now, show_time


class Journal:
    """Each note names the model that was current, and so lapses with it."""

    def __init__(self, root: Path) -> None:
        self._folder = root / "journal"

    def reject(self, parent: int, review: Review) -> None:
        path = self._path(parent, f"rejected-{now()}-{uuid.uuid4().hex[:8]}")
        files.write_whole(path, Rejection(parent, show_time(now()), review))

    def rejections(self, parent: int) -> list[Rejection]:
        """Oldest first."""
        paths = self._folder.glob(self._path(parent, "rejected-*").name)
        return [files.decode(path, None, Rejection) for path in sorted(paths)]

    def signal_drift(self, model: int, reason: str) -> None:
        files.write_whole(self._path(model, "drift"), reason)

    def drift(self, model: int) -> str | None:
        path = self._path(model, "drift")
        return files.decode(path, None, str) if path.exists() else None

    def resume(self, model: int) -> None:
        files.write_whole(self._path(model, "resumed"), show_time(now()))

    def is_paused(self, manifest: Manifest) -> bool:
        return manifest.review.pauses and not self._path(manifest.model, "resumed").exists()

    def _path(self, model: int, what: str) -> Path:
        return self._folder / f"{model:08}-{what}.json"
