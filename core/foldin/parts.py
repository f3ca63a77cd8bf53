"""Data in numbered parts, held by an engine: this process, or Spark's executors.

Functions that are handed to parts may run elsewhere and more than once. They must pickle.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from foldin.compiled import in_parallel

Part = TypeVar("Part")
Piece = TypeVar("Piece")
Result = TypeVar("Result")


class Engine(ABC):
    @abstractmethod
    def load(self, sources: Sequence[Callable[[], Part]]) -> "Parts[Part]": ...

    @abstractmethod
    def count_for(self, ratings: int, most: int = 5_000_000) -> int:
        """How many parts to make of so many ratings, if one that travels may hold `most`."""


class Parts(ABC, Generic[Part]):
    """Unless kept, they may be made again for each use."""

    engine: Engine

    @abstractmethod
    def run(self, task: Callable[[Part], Result]) -> list[Result]: ...

    @abstractmethod
    def run_each(self, task_for: Callable[[int], Callable[[Part], Result]]) -> list[Result]:
        """Each part is sent a task of its own. `task_for` stays here, and is called just before."""

    @abstractmethod
    def map(self, change: Callable[[int, Part], Result]) -> "Parts[Result]": ...

    @abstractmethod
    def regroup(
        self,
        count: int,
        split: Callable[[Part], Iterable[Piece]],
        join: Callable[[list[Piece]], Result],
    ) -> "Parts[Result]":
        """Split each part into `count` pieces, and join all the first, all the second and so on."""

    @abstractmethod
    def kept(self) -> "Parts[Part]": ...

    @abstractmethod
    def release(self) -> None:
        """They will not be used again."""


@dataclass(frozen=True)
class LocalEngine(Engine):
    """Tasks spread their own work over threads, so one part is enough."""

    count: int = 1

    def load(self, sources: Sequence[Callable[[], Part]]) -> Parts[Part]:
        return self.holding(*in_parallel(lambda source: source(), sources))

    def count_for(self, ratings: int, most: int = 0) -> int:
        return self.count

    def holding(self, *parts: Part) -> Parts[Part]:
        return _LocalParts(self, list(parts))


@dataclass
class _LocalParts(Parts[Part]):
    engine: Engine
    parts: list[Part]

    def run(self, task: Callable[[Part], Result]) -> list[Result]:
        return in_parallel(task, self.parts)

    def run_each(self, task_for: Callable[[int], Callable[[Part], Result]]) -> list[Result]:
        return [task_for(number)(part) for number, part in enumerate(self.parts)]

    def map(self, change: Callable[[int, Part], Result]) -> Parts[Result]:
        return _LocalParts(self.engine, [change(*each) for each in enumerate(self.parts)])

    def regroup(
        self,
        count: int,
        split: Callable[[Part], Iterable[Piece]],
        join: Callable[[list[Piece]], Result],
    ) -> Parts[Result]:
        pieces = self.run(lambda part: list(split(part)))
        return _LocalParts(self.engine, [join([own[at] for own in pieces]) for at in range(count)])

    def kept(self) -> Parts[Part]:
        return self

    def release(self) -> None:
        del self.parts


LOCAL = LocalEngine()
