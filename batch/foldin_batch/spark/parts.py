"""Parts as the partitions of an RDD.

Only ratings are ever cached. Vectors come from the driver with each task, so the lineage does not
grow with the sweeps, and a lost executor costs no more than its blocks.
"""

import gc
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from threading import Semaphore
from typing import Any

from pyspark import RDD, SparkContext, StorageLevel, TaskContext

from foldin.compiled import threads
from foldin.errors import FoldinError
from foldin.parts import Engine, Part, Parts, Piece, Result
from foldin_batch.spark.chunks import attempt, cut, mended, outcome

_MANY_OBJECTS = 20_000
Opener = Callable[[int, Iterable[Any]], Any]
"""Makes a part of a partition's number and its elements."""


@dataclass(frozen=True)
class SparkEngine(Engine):
    context: SparkContext
    pool: Executor

    @property
    def slots(self) -> int:
        """Tasks that can run at once."""
        cores = int(self.context.getConf().get("spark.task.cpus") or 1)
        return max(1, self.context.defaultParallelism // cores)

    def count_for(self, ratings: int, most: int = 5_000_000) -> int:
        return max(1, -(-ratings // (most * self.slots))) * self.slots

    def load(self, sources: Sequence[Callable[[], Part]]) -> Parts[Part]:
        shared, count = self.context.broadcast(sources), len(sources)
        empty = self.context.parallelize([None] * count, count)
        return _SparkParts[Part](self, empty, lambda at, _: shared.value[at]()).kept()


@dataclass
class _SparkParts(Parts[Part]):
    engine: SparkEngine
    rdd: "RDD[Any]"
    opener: Opener

    def run(self, task: Callable[[Part], Result]) -> list[Result]:
        return self._run(task, range(self.rdd.getNumPartitions()))

    def run_each(self, task_for: Callable[[int], Callable[[Part], Result]]) -> list[Result]:
        """A job for each part: every executor of a job would be sent all its broadcasts."""
        room = Semaphore(self.engine.slots + 1)

        def job(at: int) -> Result:
            try:
                return self._run(task_for(at), [at])[0]
            finally:
                room.release()

        count = self.rdd.getNumPartitions()
        jobs = [self.engine.pool.submit(job, at) for at in range(count) if room.acquire()]
        return [job.result() for job in jobs]

    def map(self, change: Callable[[int, Part], Result]) -> Parts[Result]:
        shared, opener = self.engine.context.broadcast(change), self.opener
        return _SparkParts(self.engine, self.rdd, lambda at, x: shared.value(at, opener(at, x)))

    def regroup(
        self,
        count: int,
        split: Callable[[Part], Iterable[Piece]],
        join: Callable[[list[Piece]], Result],
    ) -> Parts[Result]:
        splits, joins = map(self.engine.context.broadcast, (split, join))

        def addressed(source: int, pieces: Any) -> Iterator[Any]:
            every = [pieces] * count if isinstance(pieces, FoldinError) else pieces
            for target, piece in enumerate(every):
                yield from ((target, (source, *each)) for each in enumerate(cut(piece)))

        def joined(_: int, elements: Iterable[Any]) -> Any:
            by_source = defaultdict[int, list[Any]](list)
            for source, _, chunk in sorted(element for _, element in elements):
                by_source[source].append(chunk)
            return joins.value([mended(by_source.pop(source)) for source in sorted(by_source)])

        pieces = self._through(lambda part: list(splits.value(part)), addressed)
        return _SparkParts(self.engine, pieces.partitionBy(count, int), joined)

    def kept(self) -> Parts[Part]:
        chunks = self._through(lambda part: part, lambda _, part: cut(part))
        return replace(self, rdd=chunks.persist(StorageLevel.DISK_ONLY), opener=_mended)

    def release(self) -> None:
        self.rdd.unpersist()

    def _run(self, task: Callable[[Part], Result], partitions: Sequence[int]) -> list[Result]:
        context = self.engine.context
        shared = context.broadcast(task)
        results = self._through(lambda part: shared.value(part), lambda _, result: [result])
        found = context.runJob(results, iter, partitions)
        shared.destroy()
        return list(map(outcome, found))

    def _through(
        self, work: Callable[[Part], Any], emit: Callable[[int, Any], Iterable[Any]]
    ) -> "RDD[Any]":
        opener = self.opener

        def partition(at: int, elements: Iterable[Any]) -> Iterable[Any]:
            _spare_the_collector()
            task = TaskContext.get()
            with threads(task.cpus() if task else 1):
                return emit(at, attempt(lambda: work(opener(at, elements))))

        return self.rdd.mapPartitionsWithIndex(partition)


def _spare_the_collector() -> None:
    """Spark collects garbage after each task, and numba's lasting objects make that slow."""
    if len(gc.get_objects()) > _MANY_OBJECTS:
        gc.collect()
        gc.freeze()


def _mended(_: int, chunks: Iterable[Any]) -> Any:
    return mended(chunks)
