"""An earlier snapshot with later ratings folded in, by the stream's code, where the ratings are."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from foldin.arrays import Bools, Floats, Int32s
from foldin.corpus import Corpus
from foldin.fold.layers import Layers
from foldin.fold.step import fold
from foldin.gathering import Part
from foldin.grouping import last_words
from foldin.history import History
from foldin.ids import OTHER, Ids, Kind
from foldin.index import UNKNOWN
from foldin.located import Located, compacted
from foldin.snapshot import Snapshot, is_settled

Rows = dict[Kind, Int32s]
News = Callable[[Part], History]
"""The events of a part that are to be folded in."""


class Folded(NamedTuple):
    vectors: Floats
    moved: Bools


class _Group(NamedTuple):
    """Some owners' ratings then and their events since. Ids are positions in `rows`."""

    rows: Rows
    then: History
    since: History


class Succession:
    """The corpus has every id and pair of the snapshot, which is open without its ratings."""

    def __init__(self, earlier: Snapshot, corpus: Corpus) -> None:
        self.earlier, self.corpus = earlier, corpus
        self._rows: Rows = {}  # in the snapshot, of the corpus's ids; newcomers are past its end
        for kind, side in earlier.sides.items():
            rows = side.index.find(Ids.listed(corpus.ids[kind]))
            new = np.flatnonzero(rows == UNKNOWN)
            rows[new] = len(side.ids) + np.arange(len(new))
            self._rows[kind] = rows

    def earlier_rows(self, kind: Kind) -> Int32s:
        """For each id of the corpus. The average stands in for newcomers."""
        return np.minimum(self._rows[kind], len(self.earlier.sides[kind].ids))

    def folded(self, kind: Kind, owners: Int32s, news: News) -> Folded:
        """The vectors of these users or items of the corpus."""
        earlier, rows, resting = self.earlier, self._rows, self.earlier_rows(kind)
        wanted = np.zeros(len(resting), np.bool_)
        wanted[owners] = True
        if kind == "item":
            wanted &= ~is_settled(earlier.sides[kind].counts[resting], earlier.facts.recipe)
        count = self.corpus.parts.engine.count_for(int(self.corpus.counts[kind][wanted].sum()))
        split = partial(_split, kind, wanted, news, count)
        groups = self.corpus.parts.regroup(count, split, partial(_grouped, kind, rows)).kept()
        needs = groups.run(_rows_of)
        results = groups.run_each(lambda at: partial(_fold, kind, earlier.excerpt(needs[at])))
        groups.release()

        folded = Folded(earlier.vectors[kind][resting[owners]], np.zeros(len(owners), np.bool_))
        place = np.full(len(resting), -1)
        solved = np.concatenate([need[kind] for need in needs])
        place[solved] = np.arange(len(solved))
        found = place[rows[kind][owners]]
        for column, parts in zip(folded, zip(*results, strict=True), strict=True):
            column[found >= 0] = np.concatenate(parts)[found[found >= 0]]
        return folded


def changes(part: Part) -> History:
    """Every last word that came after the snapshot."""
    return part.pairs.where(part.since_earlier()[0])


def _split(
    kind: Kind, wanted: Bools, news: News, count: int, part: Part
) -> Iterator[tuple[Located, ...]]:
    both = (
        own.seen_by(kind, wanted).split(count, len(wanted)) for own in (part.earlier, news(part))
    )
    return zip(*both, strict=True)


def _grouped(kind: Kind, rows: Rows, pieces: list[tuple[Located, ...]]) -> _Group:
    known = sum(then.size for then, _ in pieces)
    events = Located.joined([then for then, _ in pieces] + [since for _, since in pieces])
    used, columns = {}, []
    for side, column in (kind, events.owners), (OTHER[kind], events.others):
        used[side], positions = compacted(rows[side][column], len(rows[side]))
        columns.append(positions)
    events = events._replace(owners=columns[0], others=columns[1])
    then, since = (last_words(*events.take(part)) for part in (slice(known), slice(known, None)))
    return _Group(used, then, since)


def _rows_of(group: _Group) -> Rows:
    return group.rows


def _fold(kind: Kind, excerpt: Snapshot, group: _Group) -> Folded:
    side = Layers(replace(excerpt.sides[kind], history=group.then), excerpt.vectors[kind])
    side, _ = fold(excerpt, kind, side, group.since, solve=True)
    states = side.states(np.arange(len(group.rows[kind]), dtype=np.int32))
    return Folded(states.vectors, states.changes > 0)
