"""All ratings that a snapshot will hold. An engine has them; here are only their ids and counts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse

from foldin.als.matrix import Matrix
from foldin.arrays import Bools, Int32s, Int64s
from foldin.errors import InputError
from foldin.events import Events
from foldin.forgetting import NOBODY, Forgotten
from foldin.gathering import Names, Part, Reach, gathered
from foldin.grouping import last_words
from foldin.history import History, occurrences, starts_of
from foldin.ids import Kind
from foldin.located import Located
from foldin.parts import Parts
from foldin.tally import Tally
from foldin.times import DAY, NO_TIME

Choice = Callable[[Part], tuple[History, Bools]]
"""Some of a part's pairs, as a history and a mask."""


@dataclass(frozen=True)
class Corpus:
    ids: Names
    parts: Parts[Part]
    counts: dict[Kind, Int32s]
    tally: Tally
    newest_time: int
    forgotten: Forgotten
    added: Reach

    @classmethod
    def of(
        cls, sources: Parts[Events], events: int, earlier: int = 0, forgotten: Forgotten = NOBODY
    ) -> "Corpus":
        """From so many events, in any order. The first `earlier` sources are a snapshot's."""
        ids, parts = gathered(sources, sources.engine.count_for(events), earlier, forgotten)
        surveys = parts.run(_survey)
        counts: dict[Kind, Int32s] = {
            "user": np.concatenate([survey.user_counts for survey in surveys]),
            "item": np.zeros(len(ids["item"]), np.int32),
        }
        for survey in surveys:
            counts["item"][survey.items] += survey.item_counts
        tally = Tally.joined([survey.tally for survey in surveys])
        newest_time = max(survey.newest_time for survey in surveys)
        users, items, pairs = zip(*(survey.added for survey in surveys), strict=True)
        added = Reach(sum(users), np.unique(np.concatenate(items)), sum(pairs))
        return cls(ids, parts, counts, tally, newest_time, forgotten, added)

    def window_start(self, days: float | None) -> int:
        if days and self.newest_time == NO_TIME:
            raise InputError("window_days needs ratings with times, and these have none")
        return self.newest_time - round(days * DAY) if days else NO_TIME

    def tally_since(self, time: int) -> Tally:
        if time == NO_TIME:
            return self.tally
        return Tally.joined(self.parts.run(partial(_tally_since, time)))

    def matrix(self, since: int) -> Parts[Matrix]:
        return self.parts.map(partial(_matrix, since, len(self.ids["item"])))

    def sizes(self, choice: Choice) -> list[int]:
        return self.parts.run(partial(_count, choice))

    def sample(self, choice: Choice, size_for: Callable[[int], int], seed: int) -> Located:
        """The same pairs however many parts there are. `size_for` is told how many are on offer."""
        starts = starts_of(np.array(self.sizes(choice)))
        total = int(starts[-1])
        picks = np.sort(np.random.default_rng(seed).choice(total, size_for(total), replace=False))
        own = np.split(picks, picks.searchsorted(starts[1:-1]))
        return Located.joined(
            self.parts.run_each(lambda at: partial(_picked, choice, own[at] - starts[at]))
        )

    def ratings_of(self, pairs: Located, since: int) -> Located:
        """Those of the pairs that are rated now, and not before `since`."""
        found = Located.joined(self.parts.run(partial(_last_words_on, pairs)))
        return found.take(~np.isnan(found.values) & (found.times >= since))

    def item_histories(self, wanted: Bools) -> Parts[History]:
        count = self.parts.engine.count_for(int(self.counts["item"][wanted].sum()))
        return self.parts.regroup(count, partial(_by_item, count, wanted), _grouped)


def rated_since(time: int, part: Part) -> tuple[History, Bools]:
    return part.pairs, part.pairs.rated_since(time)


class _Survey(NamedTuple):
    user_counts: Int32s
    items: Int64s
    item_counts: Int64s
    tally: Tally
    newest_time: int
    added: Reach


def _survey(part: Part) -> _Survey:
    pairs, rated = rated_since(NO_TIME, part)
    counts = occurrences(pairs.others if rated.all() else pairs.others[rated])
    items, newest = np.flatnonzero(counts), int(pairs.times.max(initial=NO_TIME, where=rated))
    tally = Tally.of(pairs.values)
    return _Survey(pairs.count_each(rated), items, counts[items], tally, newest, part.added)


def _tally_since(time: int, part: Part) -> Tally:
    return Tally.of(part.pairs.values[part.pairs.times >= time])


def _matrix(since: int, items: int, _: int, part: Part) -> Matrix:
    pairs, wanted = rated_since(since, part)
    starts, pairs = starts_of(pairs.count_each(wanted)), pairs.where(wanted)
    starts = starts.astype(scipy.sparse.get_index_dtype(maxval=pairs.size))
    return scipy.sparse.csr_array((pairs.values, pairs.others, starts), (len(starts) - 1, items))


def _count(choice: Choice, part: Part) -> int:
    return int(np.count_nonzero(choice(part)[1]))


def _picked(choice: Choice, picks: Int64s, part: Part) -> Located:
    history, mask = choice(part)
    return history.at(np.flatnonzero(mask)[picks])


def _last_words_on(wanted: Located, part: Part) -> Located:
    return part.pairs.at(part.places(wanted))


def _by_item(count: int, wanted: Bools, part: Part) -> list[Located]:
    return part.to_store.seen_by("item", wanted).split(count, len(wanted))


def _grouped(pieces: list[Located]) -> History:
    return last_words(*Located.joined(pieces))
