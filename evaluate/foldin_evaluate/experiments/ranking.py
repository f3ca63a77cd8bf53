"""How good the top-10 lists are, beside a list of the most rated items."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from foldin.fold.state import State
from foldin.model import Model
from foldin.ratings import Ratings
from foldin.snapshot import Snapshot
from foldin_evaluate.results import Cell, Section, Table
from foldin_evaluate.study import Report, Study

TITLE = "Top-10 lists"
TOP = 10
_MOST_USERS = 5000
_POPULARITIES = 0.0, 0.1, 0.25, 0.5, 0.75, 1.0, 2.0
_DISCOUNTS = 1 / np.log2(np.arange(TOP) + 2)

Recommender = Callable[[str], list[str]]


class Quality(NamedTuple):
    ndcg: float
    recall: float
    coverage: float


@dataclass(frozen=True)
class Judge:
    known: Ratings
    liked: dict[str, set[str]]  # held-out items that each user rated above the overall mean

    @classmethod
    def of(cls, study: Study) -> "Judge":
        known, held = study.split(0.8)
        good = held[held.values > known.values.mean()]
        users = study.random().permutation(sorted(good.users.distinct() & known.users.distinct()))
        liked: dict[str, set[str]] = {user: set() for user in users[:_MOST_USERS].tolist()}
        for user, item in zip(good.users, good.items, strict=True):
            if user in liked:
                liked[user].add(item)
        return cls(known, liked)

    def quality(self, recommend: Recommender) -> Quality:
        gains, recalls, shown = [], [], set()
        for user, liked in self.liked.items():
            items = recommend(user)
            hits = [place for place, item in enumerate(items) if item in liked]
            gains.append(_DISCOUNTS[hits].sum() / _DISCOUNTS[: len(liked)].sum())
            recalls.append(len(hits) / len(liked))
            shown.update(items)
        coverage = len(shown) / len(self.known.items.distinct())
        return Quality(float(np.mean(gains)), float(np.mean(recalls)), coverage)

    def most_rated(self) -> Recommender:
        ranked, rated = (
            [item for item, _ in Counter(self.known.items).most_common()],
            defaultdict(set),
        )
        for user, item in zip(self.known.users, self.known.items, strict=True):
            if user in self.liked:
                rated[user].add(item)
        return lambda user: list(islice((i for i in ranked if i not in rated[user]), TOP))

    def lists_of(self, model: Model) -> Recommender:
        lists = dict(zip(self.liked, model.recommend_each(self.liked, TOP), strict=True))
        return lambda user: [item for item, _ in lists[user]]


def _with_popularity(snapshot: Snapshot, popularity: float) -> Model:
    """A model searches for lists of its own setting, and scores every item for any other."""
    recipe = snapshot.facts.recipe.changed(popularity=popularity)
    return Model(State.of(Snapshot(replace(snapshot.facts, recipe=recipe), snapshot.sides)))


def run(study: Study, report: Report) -> Section:
    judge = Judge.of(study)
    if not judge.liked:
        return Section(TITLE, "Not run: no user has both a known rating and a liked one held out.")
    snapshot, own = study.state(judge.known).snapshot, study.recipe.popularity
    baseline, found = judge.quality(judge.most_rated()), {}
    for popularity in sorted({*_POPULARITIES, own}):
        report(f"popularity {popularity:g}")
        found[popularity] = judge.quality(judge.lists_of(_with_popularity(snapshot, popularity)))

    named = {
        "Most rated": baseline,
        "Predicted rating": found[0],
        f"foldin, popularity {own:g}": found[own],
    }
    totals: list[list[Cell]] = [[name, *quality] for name, quality in named.items()]
    gains: list[list[Cell]] = [[p, quality.ndcg, baseline.ndcg] for p, quality in found.items()]
    reach: list[list[Cell]] = [
        [p, quality.coverage, baseline.coverage] for p, quality in found.items()
    ]
    headers = ["popularity", "foldin", "Most rated"]
    return Section(
        TITLE,
        f"foldin's lists have an NDCG@10 of {found[own].ndcg:.3f} and show "
        f"{found[own].coverage:.1%} of the items. The most rated items have {baseline.ndcg:.3f} "
        f"and show {baseline.coverage:.1%}.",
        "A random 20% of the ratings are held out, and those above the mean count as liked. Each "
        f"of {len(judge.liked):,} users with such a rating gets a list from all items that they "
        "have not rated. Coverage is the share of items that appear in any list.",
        [
            Table(
                "By ranking", ["Ranking", "NDCG@10", "Recall@10", "Coverage"], totals, form=".3f"
            ),
            Table("NDCG@10 by the popularity setting", headers, gains, "NDCG@10", ".3f", "linear"),
            Table(
                "Coverage by the popularity setting", headers, reach, "Coverage", ".3f", "linear"
            ),
        ],
    )
