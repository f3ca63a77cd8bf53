"""Starting Spark, or joining the one that spark-submit has started."""

import os
import signal
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from foldin.errors import FoldinError
from foldin.java import java_home
from foldin.parts import Engine
from foldin.settings import Settings

_MOST_JOBS_AT_ONCE = 1024
_LOGGING = f"-Dlog4j2.configurationFile={Path(__file__).with_name('log4j2.properties').as_uri()}"
_UNLESS_SUBMITTED = {
    "spark.app.name": "foldin",
    "spark.driver.memory": "4g",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    # Java only moves bytes here, and its optimiser would take cores from the solver.
    "spark.driver.defaultJavaOptions": f"-XX:TieredStopAtLevel=1 -XX:+UseSerialGC {_LOGGING}",
}
_ON_ONE_MACHINE = {f"spark.{what}.compress": "false" for what in ("broadcast", "rdd", "shuffle")}


@contextmanager
def spark_engine(settings: Settings) -> Iterator[Engine]:
    if not find_spec("pyspark"):
        raise FoldinError('--engine spark needs the extra: pip install ".[spark]"')
    from py4j.protocol import Py4JError, Py4JJavaError
    from pyspark import SparkConf, SparkContext
    from pyspark.errors import PySparkException

    from foldin_batch.spark.parts import SparkEngine

    conf = SparkConf().setAll([(name, str(value)) for name, value in _options(settings).items()])
    on_interrupt = signal.getsignal(signal.SIGINT)  # Spark's own fails once it has stopped
    try:
        # Spark stops first, which ends the jobs that the threads are waiting for.
        with ThreadPoolExecutor(_MOST_JOBS_AT_ONCE) as pool, SparkContext(conf=conf) as context:
            if str(context.master).startswith("local"):
                context.environment.update(settings.secrets)
            yield SparkEngine(context, pool)
    except (Py4JError, PySparkException) as error:
        cause = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
        raise FoldinError(f"Spark: {_gist(str(cause))}") from None
    except ConnectionError as error:  # this process can never reach Spark again
        raise OSError(error.errno, error.strerror, "Spark's Java process has ended") from None
    finally:
        if signal.getsignal(signal.SIGINT) is not on_interrupt:
            signal.signal(signal.SIGINT, on_interrupt)


def _options(settings: Settings) -> dict[str, object]:
    options: dict[str, object] = {"spark.driver.maxResultSize": 0}
    if "PYSPARK_GATEWAY_PORT" not in os.environ:  # else spark-submit has seen to all this
        os.environ["JAVA_HOME"] = str(java_home())
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        options |= _UNLESS_SUBMITTED
        if (settings.spark_master or "local").startswith("local"):
            os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
            options |= _ON_ONE_MACHINE
    if settings.spark_master:
        options["spark.master"] = settings.spark_master
    return options | {
        f"spark.{name.removeprefix('spark.')}": v for name, v in settings.spark.items()
    }


def _gist(message: str) -> str:
    """The first line and, if it holds a Python traceback, the last of that."""
    first, *rest = message.splitlines() or [""]
    return " ".join([first, *[line for line in rest if "Error: " in line][:1]])
