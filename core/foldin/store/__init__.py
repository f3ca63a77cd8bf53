"""Immutable, checksummed snapshots, and the record of which one is current."""

from foldin.store.manifest import LogPosition, Manifest
from foldin.store.store import Store

__all__ = ["LogPosition", "Manifest", "Store"]
