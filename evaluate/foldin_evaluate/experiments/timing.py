"""The paper's Figure 4: the time to add users, beside the time to train again."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from foldin.compiled import threads
from foldin.ratings import Ratings
from foldin_evaluate.experiments.arrivals import TOO_FEW
from foldin_evaluate.results import Cell, Section, Table
from foldin_evaluate.study import KNOWN_PER_ID, Report, Study

TITLE = "Time to add users"
_REPEATS = 7


def run(study: Study, report: Report) -> Section:
    if (arrivals := study.arrivals("user")) is None:
        return Section(TITLE, TOO_FEW)
    old, known, _ = arrivals
    model, new_users = study.train(old), len(known) // KNOWN_PER_ID
    sizes = [10**power for power in range(len(str(new_users - 1)))] + [new_users]
    model.fold_in(known)

    folding, training = [], []
    for count in (1, 2):
        report(f"{count} thread(s)")
        with threads(count):
            batches = (known[: size * KNOWN_PER_ID] for size in sizes)
            folding.append([_milliseconds(partial(model.fold_in, b), _REPEATS) for b in batches])
            training.append(_milliseconds(partial(study.train, Ratings.joined([old, known])), 1))
    rows: list[list[Cell]] = [[*row, *training] for row in zip(sizes, *folding, strict=True)]
    columns = [
        f"{work}, {n}" for work in ("Fold-in", "Training") for n in ("1 thread", "2 threads")
    ]
    return Section(
        TITLE,
        f"Adding one user takes {folding[1][0]:,.1f} ms and adding {new_users:,} takes "
        f"{folding[1][-1]:,.1f} ms. Training again takes {training[1]:,.0f} ms.",
        f"Each new user brings {KNOWN_PER_ID} ratings. Fold-in is the median of {_REPEATS} calls; "
        "training is one run on all the ratings.",
        [Table("Figure 4: milliseconds", ["New users", *columns], rows, "ms", ",.2f", "log both")],
    )


def _milliseconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return 1000 * float(np.median(times))
