"""A store's models and rejected candidates, oldest first."""

from typing import NamedTuple

from foldin.errors import StoreError
from foldin.store.reviews import Review
from foldin.store.store import Store


class Row(NamedTuple):
    model: int | None
    state: str
    created: str | None
    ratings: int | None
    review: Review


def history_of(store: Store, last: int) -> list[Row]:
    newest, rows = store.newest(), []
    for model in range(max(0, newest - last), newest + 1):
        if model:
            rows.append(_row_of(store, model, newest))
        for rejection in store.journal.rejections(model):
            rows.append(Row(None, "rejected", rejection.created, None, rejection.review))
    return rows[-last:]


def _row_of(store: Store, model: int, newest: int) -> Row:
    try:
        manifest = store.manifest(model)
    except StoreError as error:
        return Row(model, "damaged", None, None, Review("", objection=str(error)))
    state = "current" if model == newest else "pruned" if store.is_pruned(manifest) else "kept"
    return Row(model, state, manifest.created, manifest.facts.ratings, manifest.review)
