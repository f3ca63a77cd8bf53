"""Where a snapshot's ratings come from: older snapshots, files and the log. The engine reads."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from foldin.corpus import Corpus
from foldin.events import FILE_START, Events, Forgets, latest_forgets
from foldin.files.portions import Portion, Reading
from foldin.files.reading import read_portions, refuse_clashing_users
from foldin.files.summary import Summary
from foldin.forgetting import Forgotten, placeholders
from foldin.ids import KINDS
from foldin.parts import Engine
from foldin.scale import Scale
from foldin.settings import Settings
from foldin.snapshot import Snapshot
from foldin.store.tables import Tables
from foldin.tally import Tally
from foldin_batch.log_reader import Spans, events_in

Source = Callable[[], Events | Reading]
Thing = TypeVar("Thing")
_MOST_IN_A_LOG_RECORD = 5000


class Gathered(NamedTuple):
    corpus: Corpus
    file_rows: int
    summary: Summary  # of the files, if any


def of_snapshot(engine: Engine, tables: Tables, bare: Snapshot) -> list[Source]:
    names = tables.rating_files("user", range(tables.manifest.shards))
    groups = _evenly(names, [1] * len(names), engine.count_for(bare.facts.ratings))
    users, items = (bare.sides[kind].ids for kind in KINDS)
    stored: list[Source] = [partial(_read_stored, tables, own, users, items) for own in groups]
    if bare.forgotten.times:
        unrated = np.flatnonzero(bare.sides["item"].counts[:-1] == 0).tolist()
        stored.append(partial(placeholders, bare.forgotten, [items[at] for at in unrated or [0]]))
    return stored


def of_files(engine: Engine, portions: Sequence[Portion], scale: Scale | None) -> list[Source]:
    sizes = [portion.rows for portion in portions]
    groups = _evenly(portions, sizes, engine.count_for(sum(sizes)))
    return [partial(read_portions, group, scale) for group in groups]


def of_log(engine: Engine, settings: Settings, spans: Spans) -> list[Source]:
    unread = [(partition, span) for partition, span in spans.items() if span]
    sizes = [len(span) for _, span in unread]
    groups = _evenly(unread, sizes, engine.count_for(sum(sizes) * _MOST_IN_A_LOG_RECORD))
    settings = settings.to_travel() if settings.engine == "spark" else settings
    return [partial(events_in, settings, dict(group)) for group in groups or [[]]]


def gather(
    engine: Engine,
    earlier: list[Source],
    added: list[Source],
    file_rows: int,
    check: Callable[[Tally], object] = id,
) -> Gathered:
    """Files' rows are stamped from `file_rows` on, once `check` has seen their values."""
    loaded = engine.load([*earlier, *added])
    sizes, rows, tallies, names, forgets = zip(*loaded.run(_measures), strict=True)
    refuse_clashing_users(columns := [own for source in names for own in source])
    check(tally := Tally.joined(tallies))
    firsts = list(accumulate(rows, initial=file_rows))
    stamped, forgotten = loaded.map(partial(_stamped, firsts)), Forgotten(latest_forgets(forgets))
    corpus = Corpus.of(stamped, sum(sizes), len(earlier), forgotten)
    loaded.release()
    users, items, pairs = corpus.added
    return Gathered(
        corpus, firsts[-1], Summary(columns, sum(rows), tally, users, len(items), pairs)
    )


def _evenly(things: Sequence[Thing], sizes: list[int], count: int) -> list[Sequence[Thing]]:
    """At most `count` runs of about equal size."""
    middles = np.cumsum(sizes) - np.array(sizes) / 2
    cuts = middles.searchsorted(np.arange(1, count) * sum(sizes) / count).tolist()
    return [things[start:end] for start, end in pairwise(sorted({0, *cuts, len(things)}))]


def _read_stored(
    tables: Tables, names: Sequence[str], users: list[str], items: list[str]
) -> Events:
    history = tables.history(names)
    first, last = history.owners[[0, -1]]
    history = history._replace(owners=history.owners - first)
    return history.as_events(users[first : last + 1], items)


def _measures(source: Events | Reading) -> tuple[int, int, Tally, list[dict[str, str]], Forgets]:
    if isinstance(source, Reading):
        ratings, columns = source
        return len(ratings), len(ratings), Tally.of(ratings.values), columns, {}
    return len(source), 0, Tally(), [], source.forgets


def _stamped(firsts: list[int], at: int, source: Events | Reading) -> Events:
    return source if isinstance(source, Events) else source.ratings.stamped(FILE_START + firsts[at])
