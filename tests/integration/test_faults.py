import json

from confluent_kafka import Producer

from tests.helpers import LATER
from tests.reference import expected_table


def test_a_damaged_snapshot_is_named_and_the_old_model_goes_on(trained, snapshot):
    second = trained.store.promote(snapshot, trained.store.current(), 4, None)
    damaged = trained.store.root / second.folder / "items.arrow"
    whole = damaged.read_bytes()
    damaged.write_bytes(whole[:-100])
    worker = trained.start()
    trained.send(events := [("a", "i1", 5, LATER)])
    trained.wait_for_table(expected_table(snapshot, events), model=1)
    worker.has_logged(f"{damaged} is damaged")
    assert worker.metric("foldin_errors_total", kind="snapshot") > 0

    damaged.write_bytes(whole)
    trained.wait_for_table(expected_table(snapshot, events), model=2)


def test_a_producer_queue_of_ten_loses_no_update(trained, snapshot, tmp_path):
    (tmp_path / "small.toml").write_text(
        '[kafka]\n"queue.buffering.max.messages" = 10\n"linger.ms" = 0'
    )
    trained.start("--config", tmp_path / "small.toml")
    trained.send(events := [(f"new {n}", "i1", 1 + n % 5, LATER) for n in range(1000)])
    trained.wait_for_table(expected_table(snapshot, events), model=1)


def test_aborted_events_stay_out_and_a_restart_at_a_marker_is_ready(trained, snapshot):
    producer = Producer(
        {"bootstrap.servers": trained.bootstrap, "transactional.id": trained.prefix}
    )
    producer.init_transactions()
    for user, end in ("kept", producer.commit_transaction), ("dropped", producer.abort_transaction):
        producer.begin_transaction()
        event = {"user": user, "item": "x", "rating": 4, "timestamp": LATER}
        producer.produce(f"{trained.prefix}ratings", json.dumps(event), partition=0)
        producer.flush()
        end()
    worker = trained.start()
    trained.wait_for_table(expected_table(snapshot, [("kept", "x", 4, LATER)]), model=1)
    assert (worker.metric("foldin_events_total"), worker.metric("foldin_lag_records")) == (1, 0)

    worker.stop()
    worker = trained.start()
    worker.answers("/readyz", 200)
    assert (worker.metric("foldin_events_total"), worker.metric("foldin_lag_records")) == (0, 0)
    status = json.loads(trained.run("status", "--json"))
    assert (status["unread_events"], status["unfolded_records"]) == (0, 0)
