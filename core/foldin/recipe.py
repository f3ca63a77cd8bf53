"""The settings of a model. A snapshot records them, and a retrain inherits them."""

import math
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from foldin.errors import InputError


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    rank: Annotated[int, Meta(ge=1, le=256)] = 32
    sweeps: Annotated[int, Meta(ge=1)] | None = None
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 0
    plain: bool = False
    regularization: Annotated[float, Meta(ge=1e-6, le=1e12)] | None = None
    settled_after: Annotated[int, Meta(ge=0)] | None = 90
    recency: bool = True
    window_days: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    popularity: Annotated[float, Meta(ge=0, le=100)] = 0.75
    scale: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.regularization is not None and not self.plain:
            raise InputError("regularization is for the plain model; the default learns its own")
        if self.scale and not -math.inf < self.scale[0] < self.scale[1] < math.inf:
            raise InputError(f"scale must be the lowest and the highest rating, not {self.scale}")

    @property
    def follows_mood(self) -> bool:
        return self.recency and not self.plain  # which has no bias to put it in

    def changed(self, **changes: Any) -> "Recipe":
        fields = msgspec.structs.asdict(self) | changes
        try:
            # The hook turns NumPy's numbers into Python's.
            return msgspec.convert(
                msgspec.to_builtins(fields, enc_hook=lambda n: n.tolist()), Recipe
            )
        except msgspec.ValidationError as error:
            raise InputError.from_validation(error) from None
