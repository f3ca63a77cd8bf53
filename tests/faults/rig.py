"""A group of rigged workers under traffic: what the faults act on."""

import os
import signal
import subprocess
import sys
from collections import Counter
from contextlib import closing, contextmanager

import numpy as np

from foldin.kafka.clients import new_admin
from foldin.kafka.progress import Progress
from foldin.recipe import Recipe
from foldin.settings import Settings
from foldin.synthetic import synthetic_ratings
from foldin.training import snapshot_of
from tests.faults.checker import Checker
from tests.faults.traffic import Traffic
from tests.integration.deployment import eventually

RIGGED = [sys.executable, "-m", "tests.faults.rigged"]
SESSION_SECONDS, TRANSACTION_SECONDS = 3, 6
SHARDS = 8


class Rig:
    def __init__(self, deployment, cluster, seed, rate=1000, users=1000, broken=""):
        self.deployment, self.cluster, self.store = deployment, cluster, deployment.store
        self.random, self.workers, self.seen = np.random.default_rng(seed), [], Counter()
        self._traps = deployment.folder / "traps"
        self._traps.mkdir()
        self._env = os.environ | {
            "TRAPS": str(self._traps),
            "BROKEN": broken,
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        deployment.configure(f"""
            republish_rate = {users // 2}
            [kafka]
            session.timeout.ms = {SESSION_SECONDS * 1000}
            transaction.timeout.ms = {TRANSACTION_SECONDS * 1000}
        """)
        ratings = synthetic_ratings(users, users // 4, 20 * users, seed)
        self.store.promote(snapshot_of(ratings, Recipe(rank=8, sweeps=3)), None, SHARDS, None)
        traffic = Traffic(deployment, seed, rate, users, users // 4)
        self.traffic = deployment.cleanup.enter_context(closing(traffic))
        self.checker = Checker(deployment, traffic, ratings)
        settings = Settings(bootstrap=deployment.bootstrap, prefix=deployment.prefix)
        progress = Progress(settings, new_admin(settings))
        self._progress = deployment.cleanup.enter_context(closing(progress))

    def start_worker(self):
        self.workers.append(worker := self.deployment.start(launcher=RIGGED, env=self._env))
        return worker

    def remove(self, worker, code):
        assert worker.process.wait(60) == code, worker.log.read_text()[-2000:]
        self.workers.remove(worker)

    def assert_all_run(self):
        for worker in self.workers:
            assert worker.process.poll() is None, worker.log.read_text()[-2000:]

    def wait_until_ready(self):
        for worker in self.workers:
            worker.answers("/readyz", 200)

    def wait_for_progress(self):
        """Until the workers have committed some more vectors."""

        def updates():
            return sum(worker.metric("foldin_updates_total") for worker in self.workers)

        before = eventually(updates)

        def moved():
            nonlocal before
            self.assert_all_run()
            before = min(before, now := updates())  # a worker that starts over counts from 0
            assert now > before

        eventually(moved)

    def set_trap(self, step, number=signal.SIGKILL):
        (self._traps / "new").write_text(str(int(number)))
        (self._traps / "new").rename(self._traps / step)

    def sprung(self, step):
        """The id of the process that reached the step."""

        def find():
            (trap,) = list(self._traps.glob(f"{step}.*")) or [None]
            assert trap, f"nobody reached {step}"
            return trap

        trap = eventually(find)
        trap.replace(self._traps / "sprung")
        return int(trap.suffix[1:])

    def caught(self, step):
        pid = self.sprung(step)
        return next(worker for worker in self.workers if worker.process.pid == pid)

    def retrain(self, **options):
        """Forced, because the traffic's ratings are random."""
        command = [*RIGGED, "retrain", "--force", *map(str, self.deployment.options)]
        return subprocess.run(command, env=self._env, capture_output=True, text=True, **options)

    def check(self):
        with self.paused():

            def caught_up():
                assert self._progress.caught_up(self.store.newest())

            eventually(caught_up, 180)
            self.assert_all_run()
            self.checker.check()

    @contextmanager
    def paused(self):
        self.traffic.pause()
        yield
        self.traffic.resume()
