"""The experiments, by name."""

from collections.abc import Callable

from foldin_evaluate.experiments import arrivals, convergence, ranking, replay, settled, sgd, timing
from foldin_evaluate.results import Section
from foldin_evaluate.study import Report, Study

EXPERIMENTS: dict[str, Callable[[Study, Report], Section]] = {
    "fold-in": arrivals.run,
    "replay": replay.run,
    "ranking": ranking.run,
    "settled": settled.run,
    "time": timing.run,
    "sgd": sgd.run,
    "convergence": convergence.run,
}
