"""The foldin command in a process that fails if it handles any ratings, and that notes its jobs."""

import sys

from pyspark import SparkContext

from foldin import history
from foldin.files import cells
from foldin.store import tables
from foldin_batch import log_reader
from foldin_cli.main import main


def forbidden(*_):
    raise AssertionError("the driver is handling ratings")


def only_factors(real):
    def checked(self, name):
        return forbidden() if "ratings" in name else real(self, name)

    return checked


def noted(real):
    def run_job(context, rdd, *arguments):
        result = real(context, rdd, *arguments)
        cached = len(context._jsc.getPersistentRDDs())
        sys.stderr.write(f"job: {len(rdd.toDebugString().splitlines())} deep, {cached} cached\n")
        return result

    return run_job


cells.Cells.ratings = log_reader.read_spans = tables.pairwise = forbidden
history._keep_latest = forbidden
tables.Tables._read = only_factors(tables.Tables._read)
SparkContext.runJob = noted(SparkContext.runJob)
main()
