"""Spark in its three ways: local, on a standalone cluster, and through spark-submit."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import foldin
from benchmarks.standalone import SPARK_HOME, environment, standalone
from foldin.settings import Settings
from foldin.store import Store
from foldin_batch import jobs
from tests.helpers import (
    as_tuples,
    assert_one_line_error,
    random_events,
    run_foldin,
    write_partitioned,
)
from tests.reference import expected_table

BLIND_DRIVER = Path(__file__).with_name("blind_driver.py")
OUTPUT = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}


@pytest.fixture(scope="module")
def cluster(s3_server, tmp_path_factory):
    with standalone(tmp_path_factory.mktemp("spark"), workers=2) as cluster:
        yield cluster


def executors(cluster):
    children = (child for pid in cluster.worker_pids for child in psutil.Process(pid).children())
    return [child for child in children if child.name() == "java"]


def assert_same_snapshots(ours, theirs):
    first, second = (sorted(map(str, as_tuples(at.open().events()))) for at in (ours, theirs))
    assert first == second
    events = theirs.open().events()
    predictions = (
        foldin.load(at.root).predict(events.users, events.items) for at in (ours, theirs)
    )
    np.testing.assert_allclose(*predictions, atol=1e-3)


def test_100_sweeps_give_the_local_model_and_nothing_piles_up(ratings, tmp_path):
    folder = write_partitioned(tmp_path / "ratings", ratings)
    options = ["--engine", "spark", "--rank", "4", "--sweeps", "100", "--store", tmp_path / "spark"]
    result = subprocess.run([sys.executable, BLIND_DRIVER, "train", folder, *options], **OUTPUT)
    assert result.returncode == 0, result.stdout
    _, *sweeps, _ = re.split(r"  sweep \d+\n", result.stdout)
    assert (len(sweeps), len(set(sweeps)), "job: " in sweeps[0]) == (99, 1, True)
    jobs.train(Settings(str(tmp_path / "local"), model={"rank": 4, "sweeps": 100}), [folder], id)
    assert_same_snapshots(Store(tmp_path / "spark"), Store(tmp_path / "local"))


def test_a_bad_file_on_an_executor_is_one_line(tmp_path):
    (tmp_path / "bad.csv").write_text("user,item,rating\na,x,1\nb,x,many\n")
    result = run_foldin("train", "bad.csv", "--engine", "spark", cwd=tmp_path)
    assert_one_line_error(result, "bad.csv: line 3", "'many'")


def test_a_cluster_trains_from_and_to_a_bucket_although_an_executor_is_killed(
    cluster, bucket, ratings, tmp_path
):
    folder, store = write_partitioned(bucket / "ratings", ratings), Store(bucket / "store")
    options = ["--engine", "spark", "--spark-master", cluster.url, "--store", str(store.root)]
    command = [sys.executable, BLIND_DRIVER, "train", str(folder), "--rank", "8", *options]
    with subprocess.Popen(command, env=environment(), **OUTPUT) as driver:
        seen = ""
        while "  sweep 2," not in seen:
            seen += (line := driver.stdout.readline())
            assert line, seen
        victim, _ = executors(cluster)
        victim.kill()
        seen += driver.stdout.read()
    assert (driver.returncode, "Lost executor" in seen) == (0, True), seen
    jobs.train(Settings(str(tmp_path), model={"rank": 8}), [folder], id)
    assert_same_snapshots(store, Store(tmp_path))


def test_spark_submit_retrains_from_the_log_as_the_local_engine_does(
    cluster, trained, snapshot, tmp_path
):
    trained.start()
    trained.send(events := random_events(np.random.default_rng(0), 2000))
    trained.wait_for_table(expected_table(snapshot, events), model=1)
    copy = Store(trained.store.root.copy(tmp_path / "copy"))
    trained.run("retrain", "--force")

    submit = [SPARK_HOME / "bin/spark-submit", "--master", cluster.url, BLIND_DRIVER, "retrain"]
    options = [*trained.options[:-1], copy.root, "--engine", "spark", "--force"]
    result = subprocess.run([*map(str, submit + options)], env=environment(), **OUTPUT)
    assert result.returncode == 0, result.stdout[-3000:]
    assert_same_snapshots(copy, trained.store)
    ours, theirs = (store.current().review.scores.new for store in (copy, trained.store))
    assert (ours.ratings, ours.serving) == (theirs.ratings, pytest.approx(theirs.serving, 1e-5))
