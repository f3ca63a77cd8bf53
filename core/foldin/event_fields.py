"""Where a team's events keep each fact, and how they say that something is deleted."""

from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta

from foldin.errors import InputError

Role = Literal["user", "item", "rating", "timestamp", "op"]
ROLES: tuple[Role, ...] = get_args(Role)
KEY = "@key"
_Path = Annotated[str, Meta(pattern=r"^[^.]+(\.[^.]+)*$")]
_Paths = _Path | tuple[_Path, ...]
_Ops = tuple[str | int | bool, ...]


class EventFields(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Of several paths, the first that an event fills in counts."""

    user: _Paths = "user"
    item: _Paths = "item"
    rating: _Paths = "rating"
    timestamp: _Paths = "timestamp"
    op: _Paths = "op"
    rate_ops: _Ops = ()
    delete_ops: _Ops = ("delete",)
    forget_ops: _Ops = ("forget",)
    null_is_delete: bool = False

    def __post_init__(self) -> None:
        if unset := [role for role in ROLES[:3] if not self.paths(role)]:
            raise InputError(f"{unset[0]} needs a path")
        every = [path for role in ROLES for path in self.paths(role)]
        for path in every:
            if sum(f"{other}.".startswith(f"{path}.") for other in every) > 1:
                raise InputError(f"{path} is given twice, or is also the start of another path")
        ops = [*self.rate_ops, *self.delete_ops, *self.forget_ops]
        if len(set(ops)) < len(ops):
            raise InputError("a value is twice among rate_ops, delete_ops and forget_ops")

    def paths(self, role: Role) -> tuple[str, ...]:
        paths: _Paths = getattr(self, role)
        return (paths,) if isinstance(paths, str) else paths
