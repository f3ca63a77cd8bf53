"""One model on this worker's shards: what each batch of the log obliges us to publish.

Start, recovery, rebalance and swap all begin here the same way: from the snapshot's offsets,
replay in silence what was published before, then publish what was not.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from foldin.arrays import Int32s
from foldin.compiled import in_parallel
from foldin.drift.scoring import Scorer
from foldin.events import Forgets, latest_forgets
from foldin.fold.state import WORTH_THREADS, State, Vectors
from foldin.ids import KINDS, Kind
from foldin.located import Located
from foldin.sharding import shards_of
from foldin.store import Manifest
from foldin.wire.checkpoint import Checkpoint
from foldin.wire.log import Entry, as_events, count_events
from foldin.wire.models import ModelInfo
from foldin.wire.stats import Scored

_MOST_HELD = 4_000_000  # replayed events that wait to be applied together


class Committed(NamedTuple):
    offset: int
    checkpoint: Checkpoint | None


class Ahead(NamedTuple):
    """The first entries of a batch, located while the rest was awaited."""

    entries: int = 0
    parts: tuple[dict[Kind, Located], ...] = ()


@dataclass
class Publication:
    """The contents of one transaction."""

    vectors: list[Vectors] = field(default_factory=list)
    commits: dict[int, Committed] = field(default_factory=dict)
    completed: list[int] = field(default_factory=list)
    scored: Scored | None = None
    oldest_sent: int = 0


class Shards:
    def __init__(
        self, manifest: Manifest, state: State, committed: dict[int, Committed], outputs: str
    ) -> None:
        self.manifest, self._state, self._outputs = manifest, state, outputs
        self._scorer = Scorer(manifest.model, state.snapshot)
        self.positions = {shard: manifest.log_offset(shard) for shard in committed}
        self._published = {shard: offset for shard, (offset, _) in committed.items()}
        done = self._checkpoint(complete=True)
        self.incomplete = {shard for shard, (_, found) in committed.items() if found != done}
        self._held: dict[Kind, list[Located]] = defaultdict(list)
        self._held_events = 0
        self._held_forgets: Forgets = {}
        self._to_republish: dict[int, dict[Kind, Int32s]] | None = None

    @property
    def replaying(self) -> bool:
        return any(self.positions[shard] < offset for shard, offset in self._published.items())

    @property
    def republishing(self) -> bool:
        return bool(self.incomplete) and not self.replaying

    @property
    def info(self) -> ModelInfo:
        user, item = (self._state.snapshot.vectors[kind][-1].tolist() for kind in KINDS)
        manifest, facts = self.manifest, self.manifest.facts
        identity = manifest.model, manifest.store_id, manifest.shards
        return ModelInfo(*identity, facts.rating_range, user, item, facts.ranking())

    def go_on_with(self, entries: list[Entry]) -> bool:
        """Whether these come next. The log has no holes, so none may be skipped or repeated."""
        expected = dict(self.positions)
        for shard, offset, _ in entries:
            if offset != expected[shard]:
                return False
            expected[shard] += 1
        return True

    def advance(
        self, entries: list[Entry], republish: int, ahead: Ahead | None = None
    ) -> Publication:
        """Apply the entries, and go on with up to `republish` vectors of an unfinished swap."""
        replayed = [entry for entry in entries if entry.offset < self._published[entry.shard]]
        fresh = [entry for entry in entries if entry.offset >= self._published[entry.shard]]
        self.positions |= {entry.shard: entry.offset + 1 for entry in entries}
        self._state = self._state.forgetting(_forgets(entries))
        self._held_forgets = latest_forgets([self._held_forgets, _forgets(replayed)])
        for kind, events in self.locate(replayed).items():
            self._held[kind].append(events)
            self._held_events += len(events.owners)
        if fresh or not self.replaying or self._held_events > _MOST_HELD:
            self._apply_held()
        before, steps = self._state, {}
        moved = dict.fromkeys(KINDS, np.empty(0, np.int32))
        written = {entry.shard for entry in fresh}
        # What was located before a forget may have to be erased by it.
        ahead = Ahead() if ahead is None or replayed or _forgets(fresh) else ahead
        parts = *ahead.parts, self.locate(fresh[ahead.entries :])
        for kind in KINDS:
            if not (own := [part[kind] for part in parts if kind in part]):
                continue
            erasures = self._erasures(kind, _forgets(fresh), written)
            self._state, step = self._state.apply_located(kind, Located.joined([*own, erasures]))
            if step:
                steps[kind], moved[kind] = step, step.events.owners[step.moved]
            if erasures.size:  # a replay of another shard's copy may have moved them in silence
                moved[kind] = np.union1d(moved[kind], erasures.owners)

        publication = Publication(scored=self._scorer.scored(before, steps) if steps else None)
        publication.oldest_sent = min((entry.record.sent for entry in fresh), default=0)
        if self.republishing:
            written |= self._republish(republish, moved, publication.completed)
        for kind, rows in moved.items():
            publication.vectors.append(self._state.vectors(kind, rows))
        for shard in written:
            checkpoint = self._checkpoint(complete=shard not in self.incomplete)
            publication.commits[shard] = Committed(self.positions[shard], checkpoint)
        return publication

    def locate(self, entries: list[Entry]) -> dict[Kind, Located]:
        def locate(kind: Kind) -> Located:
            records = [entry.record for entry in entries if entry.record.kind == kind]
            return self._state.locate(kind, as_events(records))

        kinds = [kind for kind in KINDS if any(entry.record.kind == kind for entry in entries)]
        each: Any = in_parallel if count_events(entries) > WORTH_THREADS else map
        return dict(zip(kinds, each(locate, kinds), strict=True))

    def _erasures(self, kind: Kind, forgets: Forgets, shards: set[int]) -> Located:
        """Other shards wait for their own copy: nothing is published without its offset."""
        if not (pairs := self._state.erasures(kind, forgets)).size:
            return pairs
        owners = self._state.directories[kind].ids(pairs.owners)
        return pairs.take(np.isin(shards_of(owners, self.manifest.shards), list(shards)))

    def _apply_held(self) -> None:
        while self._held:
            kind, parts = self._held.popitem()
            events = Located.joined(parts)
            # These vectors are on the topic already, unless a swap has yet to put them there.
            solve = bool(self.incomplete)
            self._state, _ = self._state.apply_located(kind, events, solve)
            erasures = self._state.erasures(kind, self._held_forgets)
            self._state, _ = self._state.apply_located(kind, erasures, solve)
        self._held_events, self._held_forgets = 0, {}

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
        return Checkpoint(self.manifest.store_id, self._outputs, self.manifest.model, complete)


def _forgets(entries: list[Entry]) -> Forgets:
    return latest_forgets(entry.record.forgets for entry in entries if entry.record.forgets)
