"""From events wherever they were read to parts that each hold some users' last words."""

from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from foldin.arrays import Bools, Floats, Int32s, Int64s
from foldin.compiled import in_parallel
from foldin.errors import InputError
from foldin.events import Events
from foldin.forgetting import ERASED, Forgotten, erased
from foldin.grouping import last_words
from foldin.history import NO_HISTORY, History, against, occurrences, overlay, places
from foldin.ids import KINDS, Ids, Kind
from foldin.index import UNKNOWN, Index
from foldin.located import Located
from foldin.packed import packed
from foldin.parts import Parts
from foldin.sharding import in_hash_order, shards_of

Names = dict[Kind, list[str]]


class Reach(NamedTuple):
    """Of the events that were added to a snapshot's."""

    users: int
    items: Int64s
    pairs: int


class Part(NamedTuple):
    """Consecutive users. `pairs` has every pair of `earlier`, if only as a delete mark."""

    pairs: History
    earlier: History  # as a snapshot had them
    added: Reach

    @property
    def to_store(self) -> History:
        return self.pairs.where(self.pairs.origins != ERASED)

    def remembered(self) -> Bools:
        """For each pair of `earlier`: whether no forget has erased it."""
        return against(self.pairs.where(self.pairs.origins == ERASED), self.earlier)[0]

    def since_earlier(self) -> tuple[Bools, Floats]:
        """For each pair: whether its last word is newer, and the rating that it had."""
        return against(self.earlier, self.pairs)

    def places(self, wanted: Located) -> Int64s:
        """Where it has those of the corpus's pairs that are its own."""
        first = self.pairs.owners[0] if self.pairs.size else 0
        return places(self.pairs.rows, wanted.owners - first, wanted.others)


def gathered(
    sources: Parts[Events], count: int, earlier: int, forgotten: Forgotten
) -> tuple[Names, Parts[Part]]:
    """All ids in hash order, and `count` parts. The first `earlier` sources are a snapshot's."""
    ranges = sources.regroup(count, partial(_names_by_hash, count), _distinct).run(dict)
    ids = {kind: list(chain.from_iterable(names[kind] for names in ranges)) for kind in KINDS}
    split = partial(_by_user, count, packed(ids["user"]), packed(ids["item"]), len(ids["user"]))
    parts = sources.regroup(count, split, partial(_merged, earlier))
    if forgotten.times:
        parts = parts.map(partial(_erased, forgotten.until(Ids.listed(ids["user"]))))
    return ids, parts.kept()


def _names_by_hash(count: int, events: Events) -> list[Names]:
    pieces: list[Names] = [{} for _ in range(count)]
    for kind, used in zip(
        KINDS, in_parallel(Ids.distinct, [events.users, events.items]), strict=True
    ):
        names = np.array(list(used), object)
        ranges = shards_of(names.tolist(), count)
        order = np.argsort(ranges)
        spans = pairwise(ranges[order].searchsorted(np.arange(count + 1)))
        for piece, (start, end) in zip(pieces, spans, strict=True):
            piece[kind] = names[order[start:end]].tolist()
    return pieces


def _distinct(pieces: list[Names]) -> Names:
    return {kind: in_hash_order(chain(*(piece[kind] for piece in pieces))) for kind in KINDS}


def _by_user(count: int, users: bytes, items: bytes, owners: int, events: Events) -> list[Located]:
    rows = in_parallel(lambda job: _rows(*job), [(users, events.users), (items, events.items)])
    return Located(rows[0], rows[1], *events.numbers).split(count, owners)


def _rows(every: bytes, column: Ids) -> Int32s:
    rows = Index.of(every).find(column)
    if rows.max(initial=0) == UNKNOWN:
        raise InputError("a file changed while it was being read: run again")
    return rows


def _merged(earlier: int, pieces: list[Located]) -> Part:
    added = last_words(*Located.joined(pieces[earlier:]))
    reach = Reach(len(added.owners), np.flatnonzero(occurrences(added.others)), added.size)
    if not (before := Located.joined(pieces[:earlier])).size:
        return Part(added, NO_HISTORY, reach)
    then = last_words(*before)
    newer = added.where(against(then, added)[0])
    return Part(overlay(then, newer, np.union1d(then.owners, newer.owners)), then, reach)


def _erased(until: Int64s, _: int, part: Part) -> Part:
    pairs = part.pairs
    stamped = erased(pairs.values, pairs.times, pairs.origins, until[pairs.owner_of_each()])
    return part._replace(pairs=History(*pairs[:3], *stamped))
