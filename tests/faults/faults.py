"""The faults. Each fails unless it really struck, and leaves at least two workers behind.

A new model is published in full and would cover up earlier damage, so a check comes before each.
"""

import re
import resource
import signal
import time
from functools import partial

from tests.faults import rigged
from tests.faults.cluster import NODES
from tests.faults.rig import SESSION_SECONDS, SHARDS, TRANSACTION_SECONDS
from tests.integration.deployment import eventually


def kill_at(rig, step):
    rig.set_trap(step)
    _replace_killed(rig, rig.caught(step))


def kill_in_swap(rig, step):
    rig.check()
    rig.set_trap(step)
    assert rig.retrain().returncode == 0
    _replace_killed(rig, rig.caught(step))


def stall_at(rig, step):
    """Past the session timeout, and at times past the transaction's."""
    rig.wait_until_ready()
    rig.set_trap(step, signal.SIGSTOP)
    stalled = rig.caught(step)
    others = [worker for worker in rig.workers if worker is not stalled]
    time.sleep(rig.random.uniform(SESSION_SECONDS + 2, TRANSACTION_SECONDS + 2))
    try:
        eventually(lambda: _assert(sum(map(_shards_held, others)) == SHARDS))
    finally:
        stalled.process.send_signal(signal.SIGCONT)


def lose_a_broker(rig):
    rig.wait_until_ready()
    rig.cluster.kill(rig.random.choice(NODES))
    time.sleep(5)  # until the others have noticed
    rig.wait_for_progress()
    rig.cluster.start_missing()


def restart_all_brokers(rig):
    rig.wait_until_ready()
    rig.cluster.kill(*NODES)
    for worker in rig.workers:
        worker.answers("/readyz", 503)
        worker.answers("/healthz", 200)
    rig.cluster.start_missing()
    try:
        eventually(lambda: _assert(all(w.probe("/readyz")[0] == 200 for w in rig.workers)), 25)
    except AssertionError:
        rig.cluster.restart_coordinator(f"{rig.deployment.prefix}foldin.fold")
    rig.wait_until_ready()


def join(rig):
    rig.start_worker().answers("/readyz", 200)
    if len(rig.workers) > 4:
        leave(rig)


def leave(rig):
    if len(rig.workers) < 3:
        join(rig)
    rig.wait_until_ready()
    worker = rig.workers[rig.random.integers(len(rig.workers))]
    worker.process.terminate()
    rig.remove(worker, 0)


def join_and_leave_in_swap(rig):
    rig.check()
    assert rig.retrain().returncode == 0
    rig.workers[0].process.terminate()
    rig.remove(rig.workers[0], 0)
    rig.start_worker()


def duplicates(rig):
    rig.traffic.send_again(5000)


def late_events(rig):
    rig.traffic.send_new(5000, late=True)


def kill_retrain_at(rig, step):
    if promoted := step == "promoted":
        rig.check()
    model = rig.store.newest()
    rig.set_trap(step)
    assert rig.retrain().returncode == -signal.SIGKILL
    rig.sprung(step)
    assert rig.store.newest() == model + promoted


def store_full(rig):
    model = rig.store.newest()
    result = rig.retrain(preexec_fn=partial(resource.setrlimit, resource.RLIMIT_FSIZE, (999, 999)))
    assert "File too large" in result.stderr.splitlines()[-1]
    assert rig.store.newest() == model


def store_unreadable(rig):
    """Workers go on, and those that must open a snapshot meanwhile wait."""
    join(rig)
    rig.wait_until_ready()
    root, away = rig.store.root, rig.store.root.with_name("away")
    root.rename(away)
    root.touch()
    rig.wait_for_progress()
    rig.workers[0].process.terminate()
    rig.remove(rig.workers[0], 0)
    rig.workers[0].answers("/readyz", 503, "cannot read the store")
    root.unlink()
    away.rename(root)


def store_corrupt(rig):
    """A file of the serving model is cut short or altered; a retrain gets past it."""
    rig.check()
    files = sorted((rig.store.root / rig.store.current().folder).glob("user-ratings-*"))
    path = files[rig.random.integers(len(files))]
    whole = path.read_bytes()
    with path.open("r+b") as file:
        file.seek(len(whole) // 2)
        file.truncate() if rig.random.random() < 0.5 else file.write(b"altered" * 99)
    rig.wait_for_progress()
    rig.start_worker()
    eventually(lambda: _assert(any(f"{path} is damaged" in w.log.read_text() for w in rig.workers)))
    if rig.store.newest() == 1:
        path.write_bytes(whole)  # nothing else holds the file's ratings
    else:
        assert rig.retrain().returncode == 0
    rig.workers[0].process.terminate()
    rig.remove(rig.workers[0], 0)


def _replace_killed(rig, worker):
    rig.remove(worker, -signal.SIGKILL)
    if len(rig.workers) < 2:
        rig.start_worker()


def _shards_held(worker):
    return int([0, *re.findall(r'"assigned (\d+)', worker.log.read_text())][-1])


def _assert(condition):
    assert condition


def _at_each(fault, steps):
    return {f"{fault.__name__} {step}": partial(fault, step=step) for step in steps}


_WHOLE = (
    *(lose_a_broker, restart_all_brokers, join, leave, join_and_leave_in_swap),
    *(duplicates, late_events, store_full, store_unreadable, store_corrupt),
)
FAULTS = {
    **_at_each(kill_at, rigged.INTAKE_STEPS + rigged.FOLD_STEPS),
    **_at_each(kill_in_swap, rigged.SWAP_STEPS),
    **_at_each(stall_at, ("received", "solved", "vectors-sent", "offsets-sent")),
    **_at_each(kill_retrain_at, rigged.RETRAIN_STEPS),
    **{fault.__name__: fault for fault in _WHOLE},
}


def strike(rig, names, report=print):
    """One fault after the other. Workers are still recovering from one when the next comes."""
    for _ in range(2):
        rig.start_worker()
    rig.wait_until_ready()
    rig.traffic.send_new(100)
    rig.traffic.resume()
    for number, name in enumerate(names, 1):
        started = time.monotonic()
        FAULTS[name](rig)
        rig.assert_all_run()
        rig.seen[name] += 1
        report(f"{number:4} {name:32} {time.monotonic() - started:5.1f} s")
