"""Why a snapshot was made and how it fared, whether or not it became a model."""

import msgspec


class Comparison(msgspec.Struct, frozen=True):
    """RMSE on ratings that the candidate has not seen."""

    ratings: int
    serving: float
    candidate: float
    standard_error: float  # of their difference


class Scores(msgspec.Struct, frozen=True):
    new: Comparison | None = None  # None: there were too few such ratings
    old: Comparison | None = None
    # Half way through a swap, as a share of the serving model's RMSE.
    old_users_new_items: float | None = None
    new_users_old_items: float | None = None


class Review(msgspec.Struct, frozen=True):
    trigger: str = "by hand"
    scores: Scores = Scores()
    objection: str | None = None  # the gate's; in a model's review, it was overruled by --force
    pauses: bool = False  # automatic retraining
    factors_of: int | None = None  # the model that a rollback went back to


class Rejection(msgspec.Struct, frozen=True):
    parent: int
    created: str
    review: Review
