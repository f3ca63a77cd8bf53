"""An older snapshot's factors, with every rating since folded in."""

import numpy as np

from foldin.als.matrix import halves, local_engine
from foldin.als.sweeps import Fit, half_sweep
from foldin.arrays import Floats
from foldin.ids import KINDS, OTHER, Ids, Kind
from foldin.snapshot import as_means
from foldin.solver.problem import Factors
from foldin_batch.succession import Succession


def restored(succession: Succession) -> Fit:
    older, corpus = succession.earlier, succession.corpus
    units, noise = older.facts.units, older.facts.noise
    state = succession.folded(succession.changed)
    by_kind = halves(corpus.matrix(corpus.rated), older.facts.recipe.rank, local_engine)
    then = {kind: _in_corpus_order(succession, kind) for kind in KINDS}
    sides = []
    for kind, half in zip(KINDS, by_kind, strict=True):
        rows = state.directories[kind].find(Ids.listed(corpus.ids[kind]))
        now, (means, variances, prior) = state.sides[kind].states(rows), then[kind]
        moved = np.append(now.changes > 0, False)[:, None]
        folded = np.vstack([as_means(kind, now.vectors, units), means[-1:]])
        # Fold-in keeps no variances. A half-sweep gives those of the same solutions.
        solved, _ = half_sweep(half, prior, then[OTHER[kind]], units, noise)
        means, variances = (
            np.where(moved, folded, means),
            np.where(moved, solved.variances, variances),
        )
        sides.append(Factors(means, variances, prior))
    return Fit(sides[0], sides[1], units, noise)


def _in_corpus_order(succession: Succession, kind: Kind) -> Factors:
    """The older factors, with the average standing in for ids that came since."""
    factors = succession.earlier.sides[kind].factors

    def spread(columns: Floats) -> Floats:
        wider = np.tile(columns[-1], (len(succession.corpus.ids[kind]) + 1, 1))
        wider[succession.rows[kind]] = columns[:-1]
        return wider

    return Factors(spread(factors.means), spread(factors.variances), factors.prior)
