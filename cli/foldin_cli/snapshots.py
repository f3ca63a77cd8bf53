"""Printing the store's history."""

import msgspec

from foldin.store import Store
from foldin.store.history import history_of
from foldin.store.reviews import Comparison
from foldin_cli.terminal import printable


def print_history(store: Store, last: int, as_json: bool) -> None:
    rows = history_of(store, last)
    if as_json:
        for row in rows:
            print(msgspec.json.encode(row._asdict()).decode())
        return
    if not rows:
        print(f"There is no snapshot in {store.root}.")
        return
    form = "{:>5}  {:8}  {:20}  {:>11}  {:>15}  {:>15}  {:>6}  {}".format
    print(
        form(
            "Model", "State", "Made", "Ratings", "RMSE on new", "RMSE on older", "Mixed", "Trigger"
        )
    )
    for model, state, created, ratings, review in rows:
        scores = review.scores
        mixed = max(scores.old_users_new_items or 0, scores.new_users_old_items or 0)
        cells = model or "", state, created or "", f"{ratings:,}" if ratings else ""
        figures = _change(scores.new), _change(scores.old), f"{mixed - 1:+.1%}" if mixed else ""
        print(form(*cells, *figures, printable(review.trigger)))
        if review.objection:
            forced = "forced, although " if model and created else ""
            print(f"{'':7}{forced}{printable(review.objection)}")
    if (current := store.newest_readable()) and store.journal.is_paused(current):
        print("Automatic retraining is paused; foldin resume ends that.")


def _change(found: Comparison | None) -> str:
    """From the serving model's to this one's."""
    return f"{found.serving:#.4g} → {found.candidate:#.4g}" if found else ""
