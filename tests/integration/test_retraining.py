"""Retraining as a service, beside a running stream."""

import json

from confluent_kafka import TopicPartition

from foldin_cli.processes import child_process
from tests.helpers import FOLDIN, LATER, as_tuples, assert_one_line_error, run_foldin
from tests.integration.deployment import eventually
from tests.reference import expected_table


def watcher(deployment, name):
    command = [*FOLDIN, "retrain", "--watch", *map(str, deployment.options)]
    return deployment.cleanup.enter_context(child_process(command, deployment.folder / name))


def wait_for_model(deployment, model, trigger):
    def promoted():
        assert deployment.store.newest() == model

    eventually(promoted)
    assert trigger in deployment.store.current().review.trigger


def test_two_watchers_from_an_empty_store_through_drift_and_a_rollback(empty, ratings):
    events = as_tuples(ratings)
    empty.configure("cool_down_minutes = 0\nretrain_after_events = 1000\nmodel.rank = 4")
    worker = empty.start()
    empty.send(events[:13_000])

    def logged():
        assert worker.metric("foldin_events_total") == 13_000

    eventually(logged)
    watchers = [watcher(empty, f"watcher-{n}.log") for n in range(2)]
    wait_for_model(empty, 1, "first snapshot")
    empty.send(events[13_000:14_000])
    wait_for_model(empty, 2, "1,000 new events")
    empty.send(events[14_000:14_100])
    empty.run("signal-drift", "errors rose")
    wait_for_model(empty, 3, "drift: errors rose")

    empty.run("rollback")
    empty.send(events[14_100:])
    empty.run("signal-drift", "again")
    empty.wait_for_table(expected_table(empty.store.open(), events), model=4)
    assert "paused" in empty.run("retrain", "--if-due")
    empty.run("resume")
    wait_for_model(empty, 5, "drift: again")
    assert sorted(as_tuples(empty.store.open().events())) == sorted(events)
    for process in watchers:
        process.terminate()
        assert process.wait(30) == 0


def test_a_wild_rating_keeps_a_first_snapshot_back_until_it_is_deleted(empty, ratings):
    worker = empty.start()
    empty.send([*as_tuples(ratings[:500]), ("a", "x", 500, LATER)])

    def has_logged(count):
        assert worker.metric("foldin_events_total") == count

    eventually(lambda: has_logged(501))
    assert_one_line_error(run_foldin("retrain", *empty.options), "500 by 'a' for 'x'", "delete")
    assert "cooling down" in empty.run("retrain", "--if-due")
    empty.send([("a", "x", None, LATER + 1)])
    eventually(lambda: has_logged(502))
    assert "500 ratings" in empty.run("retrain")


def test_the_log_is_trimmed_to_the_oldest_snapshot_kept(trained):
    trained.configure("keep_snapshots = 2")
    trained.start()
    events = []
    for model in 1, 2, 3:
        trained.send(new := [(f"new {model} {n}", "i1", 4, LATER) for n in range(20)])
        events += new
        trained.wait_for_table(expected_table(trained.store.open(), events), model)
        trained.run("retrain")
    trained.wait_for_table(expected_table(trained.store.open(), events), model=4)
    log = (TopicPartition(f"{trained.prefix}foldin.log", shard) for shard in range(4))
    starts = [trained.factors.consumer.get_watermark_offsets(at)[0] for at in log]
    assert starts == trained.store.manifest(3).log.offsets != [0] * 4
    assert json.loads(trained.run("status", "--json"))["unfolded_records"] == 0
    trained.run("rollback")
    trained.wait_for_table(expected_table(trained.store.open(), events), model=5)


def test_a_worker_whose_log_was_trimmed_opens_the_current_snapshot(trained, snapshot):
    """It has fallen back to model 1, because the current one cannot be read for now."""
    worker = trained.start()
    trained.send(events := [(f"new {n}", "i1", 4, LATER) for n in range(20)])
    trained.wait_for_table(expected_table(snapshot, events), model=1)
    worker.stop()
    trained.run("retrain")
    second = trained.store.current()
    log = f"{trained.prefix}foldin.log"
    ends = [TopicPartition(log, *end) for end in enumerate(second.log.offsets)]
    for deleted in trained.admin.delete_records(ends).values():
        deleted.result()
    table = trained.store.root / second.folder / "users.arrow"
    hidden = table.rename(table.with_suffix(".hidden"))
    worker = trained.start()
    eventually(lambda: worker.has_logged("the log was trimmed past our model"))
    hidden.rename(table)
    trained.send(later := [("a", "x", 2, LATER)])
    trained.wait_for_table(expected_table(trained.store.open(), later), model=2)
    assert worker.log.read_text().count("trimmed past") == 1
