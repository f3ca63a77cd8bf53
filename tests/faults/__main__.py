"""A long run: python -m tests.faults --faults 200 --events 2000000"""

import argparse
import signal
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from tests.faults.cluster import Cluster
from tests.faults.faults import FAULTS, strike
from tests.faults.rig import Rig
from tests.integration.deployment import Deployment

SECONDS_A_FAULT = 5
WEIGHTS = {"kill_at": 3, "stall_at": 2}  # quick, and their outcome varies most with timing

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--faults", type=int, default=200)
parser.add_argument("--events", type=int, default=2_000_000, help="at least")
parser.add_argument("--only", action="append", choices=FAULTS, metavar="FAULT")
asked = parser.parse_args()
signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the children are stopped

random, kinds = np.random.default_rng(asked.seed), asked.only or list(FAULTS)
deck = [kind for kind in kinds for _ in range(WEIGHTS.get(kind.split()[0], 1))]
names = [name for _ in range(asked.faults) for name in random.permutation(deck)][: asked.faults]
folder, started = Path(mkdtemp(prefix="foldin-faults-")), time.monotonic()
print(f"Logs and data stay in {folder}")
with Cluster(folder) as cluster, ExitStack() as cleanup:
    cluster.start_missing()
    rate = asked.events / asked.faults / SECONDS_A_FAULT
    rig = Rig(Deployment(cluster.bootstrap, folder, cleanup), cluster, asked.seed, rate, 10_000)
    strike(rig, names, partial(print, flush=True))
    while rig.traffic.made < asked.events:
        FAULTS[random.choice(kinds)](rig)
        rig.seen["further"] += 1
    rig.check()
    counts, logs = rig.checker.counts, "".join(log.read_text() for log in folder.glob("*.log"))
    print(f"{rig.seen.total()} faults of {len(kinds)} kinds in {time.monotonic() - started:,.0f} s")
    print(f"{cluster.wedged} times a broker's group coordinator hung and was restarted")
    print(f"{counts['applied']:,} events applied, {counts['dead']:,} dead letters, none lost")
    print(f"{counts['repeats']:,} events logged again, {logs.count('a transaction failed')} aborts")
    print(f"{rig.store.newest()} models, {counts['updates']:,} updates, {counts['checks']} checks")
    print(f"{counts['compared']:,} vectors compared: at most {rig.checker.largest_error:.0e} off")
