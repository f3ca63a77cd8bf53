"""A short run of the fault harness, and proof that its checker can fail."""

from contextlib import ExitStack

import numpy as np
import pytest

from foldin.kafka.topics import config_of, describe
from tests.faults.cluster import Cluster
from tests.faults.faults import FAULTS, strike
from tests.faults.rig import Rig
from tests.integration.deployment import Deployment

SHORT_RUN = [
    *(name for name in FAULTS if name.startswith("kill_at ")),
    *("kill_in_swap half-swapped", "stall_at solved", "stall_at offsets-sent", "lose_a_broker"),
    *("leave", "duplicates", "late_events", "kill_retrain_at half-written", "store_corrupt"),
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.start_missing()
        yield cluster


@pytest.fixture
def deployment(cluster, tmp_path):
    with ExitStack() as cleanup:
        yield Deployment(cluster.bootstrap, tmp_path, cleanup)


@pytest.mark.timeout(600)
def test_a_short_run_loses_nothing(deployment, cluster):
    rig = Rig(deployment, cluster, seed=0, rate=200)
    strike(rig, np.random.default_rng(0).permutation(SHORT_RUN))
    rig.check()
    assert rig.checker.counts["repeats"] > 0
    assert any("a transaction failed" in log.read_text() for log in deployment.folder.glob("*.log"))
    log = describe(deployment.admin, f"{deployment.prefix}foldin.log")
    assert (log.replicas, config_of(deployment.admin, log)["min.insync.replicas"]) == (3, "2")


def test_a_topic_of_ours_with_one_replica_is_refused_where_three_are_possible(deployment):
    deployment.create_topic("factors", 16, replication_factor=1)
    deployment.start().stops_saying("factors has one replica", "kafka-reassign-partitions.sh")


@pytest.mark.parametrize(
    ("broken", "fault", "finding"),
    [
        ("intake_commits_first", "kill_at received", "events are lost"),
        ("fold_commits_first", "kill_at vectors-sent", "wrong counts|a vector is off"),
        ("fold_is_unfenced", "stall_at solved", "went back in time|wrong counts|a vector is off"),
    ],
)
def test_the_checker_fails_when_the_order_is_broken(deployment, cluster, broken, fault, finding):
    rig = Rig(deployment, cluster, seed=0, rate=200, broken=broken)
    strike(rig, [])
    rig.check()  # the first swap is over

    def strike_until_it_shows():
        """Later events may mend what one batch has lost."""
        for _ in range(8):
            rig.wait_until_ready()
            FAULTS[fault](rig)
            rig.check()

    with pytest.raises(AssertionError, match=finding):
        strike_until_it_shows()
