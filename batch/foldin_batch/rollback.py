"""An older snapshot's factors, with every rating since folded in."""

import numpy as np

from foldin.als.sweeps import Fit, half_sweep
from foldin.ids import KINDS, OTHER, Kind
from foldin.snapshot import as_means
from foldin.solver.problem import Factors
from foldin.training import halves_of
from foldin_batch.succession import Succession, changes


def restored(succession: Succession) -> Fit:
    facts, corpus = succession.earlier.facts, succession.corpus
    then = {kind: _in_corpus_order(succession, kind) for kind in KINDS}
    sides = []
    for kind, half in zip(KINDS, halves_of(corpus, facts.recipe.rank), strict=True):
        everyone = np.arange(len(corpus.ids[kind]), dtype=np.int32)
        vectors, moved = succession.folded(kind, everyone, changes)
        means = np.pad(as_means(kind, vectors, facts.units), ((0, 1), (0, 0)))
        # Fold-in keeps no variances. A half-sweep gives those of the same solutions.
        solved, _ = half_sweep(half, then[kind].prior, then[OTHER[kind]], facts.units, facts.noise)
        sides.append(then[kind].replaced(np.append(moved, False), means, solved.variances))
    return Fit(sides[0], sides[1], facts.units, facts.noise)


def _in_corpus_order(succession: Succession, kind: Kind) -> Factors:
    return succession.earlier.sides[kind].factors.only(succession.earlier_rows(kind))
