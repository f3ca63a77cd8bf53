"""One model on this worker's shards: what each batch of the log obliges us to publish.

Start, recovery, rebalance and swap all begin here the same way: from the snapshot's offsets,
replay in silence what was published before, then publish what was not.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from foldin.arrays import Int32s
from foldin.fold.state import State, Vectors
from foldin.ids import KINDS, Kind, shards_of
from foldin.store import Manifest
from foldin.wire.checkpoint import Checkpoint
from foldin.wire.log import Entry, as_events
from foldin.wire.models import ModelInfo


class Committed(NamedTuple):
    offset: int
    checkpoint: Checkpoint | None


@dataclass
class Publication:
    """The contents of one transaction."""

    vectors: list[Vectors] = field(default_factory=list)
    commits: dict[int, Committed] = field(default_factory=dict)
    completed: list[int] = field(default_factory=list)


class Shards:
    def __init__(self, manifest: Manifest, state: State, committed: dict[int, Committed]) -> None:
        self.manifest, self._state = manifest, state
        self.positions = {shard: manifest.log_offset(shard) for shard in committed}
        self._published = {shard: offset for shard, (offset, _) in committed.items()}
        done = self._checkpoint(complete=True)
        self.incomplete = {shard for shard, (_, found) in committed.items() if found != done}
        self._to_republish: dict[int, dict[Kind, Int32s]] | None = None

    @property
    def replaying(self) -> bool:
        return any(self.positions[shard] < offset for shard, offset in self._published.items())

    @property
    def info(self) -> ModelInfo:
        user, item = (self._state.snapshot.vectors[kind][-1].tolist() for kind in KINDS)
        model, shards, facts = self.manifest.model, self.manifest.shards, self.manifest.facts
        return ModelInfo(model, shards, facts.rating_range, user, item, facts.ranking())

    def advance(self, entries: list[Entry], republish: int) -> Publication:
        """Apply the entries, and go on with up to `republish` vectors of an unfinished swap."""
        replayed = [entry for entry in entries if entry.offset < self._published[entry.shard]]
        fresh = [entry for entry in entries if entry.offset >= self._published[entry.shard]]
        self._apply(replayed)
        moved = self._apply(fresh)
        self.positions |= {entry.shard: entry.offset + 1 for entry in entries}

        publication, written = Publication(), {entry.shard for entry in fresh}
        if self.incomplete and not self.replaying:
            written |= self._republish(republish, moved, publication.completed)
        for kind, rows in moved.items():
            publication.vectors.append(self._state.vectors(kind, rows))
        for shard in written:
            checkpoint = self._checkpoint(complete=shard not in self.incomplete)
            publication.commits[shard] = Committed(self.positions[shard], checkpoint)
        return publication

    def _apply(self, entries: list[Entry]) -> dict[Kind, Int32s]:
        moved = dict.fromkeys(KINDS, np.empty(0, np.int32))
        for kind in KINDS:
            if records := [entry.record for entry in entries if entry.record.kind == kind]:
                self._state, moved[kind] = self._state.apply(kind, as_events(records))
        return moved

    def _republish(self, budget: int, rows: dict[Kind, Int32s], completed: list[int]) -> set[int]:
        """Add to `rows` and `completed`, and name the shards that this writes to."""
        if self._to_republish is None:
            self._to_republish = self._every_row()
        written = set()
        for shard, waiting in list(self._to_republish.items()):
            if budget <= 0:
                break
            for kind in KINDS:
                taken, waiting[kind] = waiting[kind][:budget], waiting[kind][budget:]
                rows[kind] = np.union1d(rows[kind], taken)
                budget -= len(taken)
            written.add(shard)
            if not any(map(len, waiting.values())):
                del self._to_republish[shard]
                self.incomplete.remove(shard)
                completed.append(shard)
        return written

    def _every_row(self) -> dict[int, dict[Kind, Int32s]]:
        """Ids without ratings too: their tombstones clear what an older model left."""
        by_shard: dict[int, dict[Kind, Int32s]] = {shard: {} for shard in sorted(self.incomplete)}
        for kind in KINDS:
            rows = self._state.all_rows(kind)
            shard_of = shards_of(self._state.directories[kind].ids(rows), self.manifest.shards)
            for shard, waiting in by_shard.items():
                waiting[kind] = rows[shard_of == shard]
        return by_shard

    def _checkpoint(self, complete: bool) -> Checkpoint:
        return Checkpoint(self.manifest.store_id, self.manifest.model, complete)
