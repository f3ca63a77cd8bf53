"""Several workers, and swaps that take a while."""

import sys
import time
from contextlib import ExitStack

import numpy as np

from tests.helpers import LATER, random_events
from tests.integration.deployment import Deployment, eventually
from tests.reference import expected_table

SLOW_TO_OPEN = """
import time
from foldin.store import Store
from foldin_cli.main import main

def held_up(store, *arguments, real=Store.open, **options):
    while (store.root / "hold").exists():
        time.sleep(0.05)
    return real(store, *arguments, **options)

Store.open = held_up
main()
"""


def test_one_two_and_four_workers_give_the_same_table(bootstrap, snapshot, tmp_path):
    events, tables = random_events(np.random.default_rng(1), 3000), []
    for count in 1, 2, 4:
        (folder := tmp_path / str(count)).mkdir()
        with ExitStack() as cleanup:
            deployment = Deployment(bootstrap, folder, cleanup)
            deployment.store.promote(snapshot, None, 4, None)
            workers = [deployment.start() for _ in range(count)]
            for worker in workers:
                eventually(lambda w=worker, n=4 // count: w.has_logged(f"model 1 on {n} shard(s)"))
            deployment.send(events)
            tables.append(deployment.wait_for_table(expected_table(snapshot, events), model=1))
            assert all(worker.metric("foldin_updates_total") for worker in workers)
    vectors = [[table[key]["vector"] for key in tables[0]] for table in tables]
    np.testing.assert_allclose(vectors[1:], [vectors[0]] * 2, atol=1e-5)


def test_a_swap_keeps_to_its_rate_and_lets_fresh_ratings_pass(trained, snapshot):
    rate, size = 100, len(expected_table(snapshot, []))
    trained.configure(f"republish_rate = {rate}")
    worker = trained.start()
    worker.answers("/readyz", 200)
    trained.send(events := [("fresh", "unseen", 5, LATER)])
    trained.wait_for_table(expected_table(snapshot, events), model=1)

    records = sorted(trained.factors.read(), key=lambda record: record.timestamp())
    seconds = (records[-1].timestamp()[1] - records[0].timestamp()[1]) / 1000
    assert seconds > 0.9 * (size / rate - 1)
    assert [record.key() for record in records].index(b"user:fresh") < size - rate


def test_a_snapshot_that_opens_slower_than_the_poll_interval(trained, snapshot):
    trained.configure("[kafka]\nsession.timeout.ms = 6000\nmax.poll.interval.ms = 6000")
    worker = trained.start(launcher=[sys.executable, "-c", SLOW_TO_OPEN])
    trained.wait_for_table(expected_table(snapshot, []), model=1)
    (hold := trained.store.root / "hold").touch()
    trained.store.promote(snapshot, trained.store.current(), 4, None)
    eventually(lambda: worker.has_logged("opening model 2"))
    time.sleep(7)
    trained.send(events := [("a", "x", 5, LATER)])
    trained.wait_for_table(expected_table(snapshot, events), model=1)
    hold.unlink()
    trained.wait_for_table(expected_table(snapshot, events), model=2)
    assert sum("assigned" in line["message"] for line in worker.lines()) == 1
