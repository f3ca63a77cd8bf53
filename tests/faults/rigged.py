"""The foldin command, with a tripwire at each step of its commit orders.

A file named after a step, in the folder TRAPS, makes the first process to reach that step send
itself the signal whose number the file holds. BROKEN names a way to get the order wrong.
"""

import os
from pathlib import Path

import confluent_kafka

from foldin.kafka import clients
from foldin.store import store
from foldin_cli.main import main
from foldin_stream import forwarding, intake, publisher

INTAKE_STEPS = "received", "half-logged", "logged", "offsets-committed", "bookmarked"
FOLD_STEPS = "solved", "vectors-sent", "offsets-sent", "committed"
SWAP_STEPS = "half-swapped", "markers-sent"
RETRAIN_STEPS = "half-written", "written", "promoted"


def reach(step, first=lambda: None):
    trap = Path(os.environ["TRAPS"], step)
    try:
        signal = int(trap.read_text())
        trap.rename(trap.with_suffix(f".{os.getpid()}"))
    except FileNotFoundError:
        return
    first()
    os.kill(os.getpid(), signal)


def wrap(owner, name, before=None, after=None):
    real = getattr(owner, name)

    def wrapped(*arguments, **options):
        if before:
            before(*arguments)
        result = real(*arguments, **options)
        if after:
            after(*arguments)
        return result

    setattr(owner, name, wrapped)


class Producer(confluent_kafka.Producer):
    pass


class Consumer(confluent_kafka.Consumer):
    pass


def set_tripwires():
    clients.Producer, clients.Consumer = Producer, Consumer
    stage = forwarding.Forwarder
    wrap(stage, "start", lambda *_: reach("received"), lambda own, *_: reach("logged", own.finish))
    wrap(forwarding, "send", after=lambda producer, *_: reach("half-logged", producer.flush))
    wrap(Consumer, "commit", after=lambda _: reach("offsets-committed"))
    wrap(intake, "write_notes", after=lambda *_: reach("bookmarked"))

    def after_publishing(_, publication, *__):
        if not all(commit.checkpoint.complete for commit in publication.commits.values()):
            reach("half-swapped")

    stage = publisher.Publisher
    wrap(stage, "publish", lambda *_: reach("solved"), after_publishing)
    wrap(stage, "_send_vectors", after=lambda self, *_: reach("vectors-sent", self._producer.flush))
    wrap(stage, "_send_markers", after=lambda self, *_: reach("markers-sent", self._producer.flush))
    wrap(Producer, "send_offsets_to_transaction", after=lambda *_: reach("offsets-sent"))
    wrap(Producer, "commit_transaction", after=lambda *_: reach("committed"))

    wrap(store, "write_side", after=lambda *_: reach("half-written"))
    wrap(store.Store, "_claim", lambda *_: reach("written"), lambda *_: reach("promoted"))


def intake_commits_first():
    def commit(self, _):
        self._note_offsets(self._positions())
        self._commit()

    wrap(intake.Intake, "_forward", commit)


def fold_commits_first():
    real = publisher.Publisher.publish

    def publish(self, publication, info, membership):
        self._producer.begin_transaction()
        offsets = [
            confluent_kafka.TopicPartition(self._names.log, shard, offset, checkpoint.encode())
            for shard, (offset, checkpoint) in publication.commits.items()
        ]
        self._producer.send_offsets_to_transaction(offsets, membership)
        self._producer.commit_transaction()
        real(self, publication, info, membership)

    publisher.Publisher.publish = publish


def fold_is_unfenced():
    real = publisher.Publisher.publish

    def publish(self, publication, info, _):
        if not hasattr(self, "outsider"):
            self.outsider = clients.new_consumer(self._settings, self._names.fold_group)
        real(self, publication, info, self.outsider.consumer_group_metadata())

    publisher.Publisher.publish = publish


if __name__ == "__main__":
    set_tripwires()
    if broken := os.environ.get("BROKEN"):
        globals()[broken]()
    main()
