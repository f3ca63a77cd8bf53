"""Many ids as one run of bytes, which is quick to store, join and look up."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from foldin.errors import InputError

END = 0xFF  # follows each id, and is never part of UTF-8
_END = bytes([END])


class PackedNames(Sequence[str]):
    """Becomes text only if someone asks for that."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    @cached_property
    def _names(self) -> list[str]:
        return list(map(bytes.decode, self.data.split(_END)[:-1]))

    @cached_property
    def _count(self) -> int:
        return self.data.count(_END)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __getitem__(self, at: Any) -> Any:
        return self._names[at]


def packed(names: Sequence[str]) -> bytes:
    if type(names) is PackedNames:
        return names.data
    if "".join(names).isascii():  # then Latin-1 is UTF-8, and can write END too
        return chr(END).join([*names, ""]).encode("latin-1")
    try:
        return _END.join([*map(str.encode, names), b""])
    except UnicodeEncodeError as error:
        raise InputError(f"the id {error.object!r:.40} is not valid Unicode") from None
