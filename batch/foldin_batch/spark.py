"""The Spark engine: executors keep blocks of ratings, and each task is broadcast to them."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from foldin.als.matrix import Block, Engine, Runner, Task
from foldin.errors import FoldinError
from foldin.java import java_home

if TYPE_CHECKING:
    from pyspark import RDD, SparkContext

_PARTITION_RATINGS = 5_000_000


@contextmanager
def spark_engine(master: str | None) -> Iterator[Engine]:
    try:
        from pyspark import SparkConf, SparkContext
    except ModuleNotFoundError:
        raise FoldinError('--engine spark needs the extra: pip install ".[spark]"') from None

    os.environ["JAVA_HOME"] = str(java_home())
    conf = SparkConf().setAppName("foldin").set("spark.ui.showConsoleProgress", "false")
    if master:
        conf.setMaster(master)
    # spark-submit brings its own master, memory and Python.
    if "PYSPARK_GATEWAY_PORT" not in os.environ:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        conf.set("spark.driver.memory", "4g").set("spark.driver.maxResultSize", "0")
        conf.set("spark.ui.enabled", "false").set("spark.log.level", "ERROR")
        if (master or "local").startswith("local"):
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    with SparkContext(conf=conf) as context:
        yield partial(_distribute, context)


def _distribute(context: "SparkContext", blocks: list[Block]) -> Runner:
    ratings = sum(len(block.rows.values) for block in blocks)
    partitions = max(context.defaultParallelism, ratings // _PARTITION_RATINGS)
    # After a shuffle the ratings live on the executors. Without one, every task would carry them.
    numbered = context.parallelize(list(enumerate(blocks)), partitions).partitionBy(partitions)
    return partial(_run, numbered.cache())


def _run(numbered: "RDD[tuple[int, Block]]", task: Task) -> list[tuple[Any, ...]]:
    shared = numbered.context.broadcast(task)
    try:
        results = numbered.mapValues(lambda block: shared.value(block)).collectAsMap()
    finally:
        shared.destroy()
    return [results[number] for number in range(len(results))]
