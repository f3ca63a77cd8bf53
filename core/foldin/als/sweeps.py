"""ALS read as variational Bayes: each half-sweep also re-estimates its prior and the noise."""

from typing import NamedTuple

import numpy as np

from foldin.als.matrix import Fixed, Half
from foldin.als.start import initial_items
from foldin.arrays import Doubles, Floats, Int32s
from foldin.recipe import Recipe
from foldin.solver.problem import Factors, Penalty, Prior, Units

DEFAULT_REGULARIZATION = 10.0
# Without these floors, noiseless ratings would leave nothing to keep the systems definite.
_LEAST_NOISE = 1e-3
_LEAST_PRIOR_VARIANCE = 1e-4
_FACTOR_VARIANCE, _BIAS_VARIANCE = 0.1, 0.15  # before anything is learned
_IMAGINED_ENTITIES = 15
_PREDICTED_AT_ONCE = 4096


class Fit(NamedTuple):
    users: Factors
    items: Factors
    units: Units
    noise: float

    def predict(self, users: Int32s, items: Int32s) -> Floats:
        standard = np.empty(len(users), np.float32)
        for start in range(0, len(users), _PREDICTED_AT_ONCE):
            some = slice(start, start + _PREDICTED_AT_ONCE)
            user, item = self.users.means[users[some]], self.items.means[items[some]]
            tastes = np.einsum("ij,ij->i", user[:, :-1], item[:, :-1])
            standard[some] = tastes + user[:, -1] + item[:, -1]
        predicted: Floats = self.units.mean + self.units.deviation * standard
        return predicted

    def doubt(self, user_counts: Int32s, item_counts: Int32s) -> float:
        """The variance that unsure factors add to a typical prediction, standardised."""

        def typical(side: Factors, counts: Int32s) -> tuple[Doubles, Doubles]:
            weights = (counts / counts.sum()).astype(np.float32)
            return weights @ side.means[:-1] ** 2, weights @ side.variances[:-1]

        (users, of_users), (items, of_items) = (
            typical(self.users, user_counts),
            typical(self.items, item_counts),
        )
        of_tastes = (users * of_items + items * of_users + of_users * of_items)[:-1].sum()
        return float(of_tastes + of_users[-1] + of_items[-1])


def start(users: Half, items: Half, recipe: Recipe, units: Units) -> Fit:
    if recipe.plain:
        spread = np.full(recipe.rank + 1, 1 / (recipe.regularization or DEFAULT_REGULARIZATION))
    else:
        spread = np.append(np.full(recipe.rank, _FACTOR_VARIANCE), _BIAS_VARIANCE)
    prior = Prior(np.zeros(recipe.rank + 1), np.diag(spread))
    means = initial_items(users, items, recipe.rank, units, recipe.seed)
    factors = Factors(means, np.zeros_like(means), prior)
    # The users are solved first, so only their prior counts.
    return Fit(factors, factors, units, 1.0 if recipe.plain else 0.5)


def without_users(fit: Fit) -> Fit:
    """A sweep needs only their prior, and is spared their memory."""
    return fit._replace(users=fit.users.only(np.empty(0, np.int32)))


def sweep(fit: Fit, users: Half, items: Half) -> Fit:
    new_users, noise = half_sweep(users, fit.users.prior, fit.items, fit.units, fit.noise)
    new_items, noise = half_sweep(items, fit.items.prior, new_users, fit.units, noise)
    return Fit(new_users, new_items, fit.units, noise)


def with_absent_folded_in(
    fit: Fit, trained_on: tuple[Half, Half], everything: tuple[Half, Half]
) -> Fit:
    """Solve the items, then the users, that had no rating in training, from all their ratings."""

    def completed(side: int, own: Factors, other: Factors) -> Factors:
        solved, _ = half_sweep(everything[side], own.prior, other, fit.units, fit.noise)
        absent = np.append((trained_on[side].counts == 0) & (everything[side].counts > 0), False)
        return own.replaced(absent, solved.means, solved.variances)

    items = completed(1, fit.items, fit.users)
    return fit._replace(users=completed(0, fit.users, items), items=items)


def half_sweep(
    half: Half, prior: Prior, other: Factors, units: Units, noise: float
) -> tuple[Factors, float]:
    fixed, penalty = Fixed(other.means, other.variances, units), Penalty.of(prior, noise)
    means, diagonals, unexplained = half.run(penalty.solve, fixed)
    rated = np.append(half.counts > 0, False)
    count = int(np.count_nonzero(rated))
    means[~rated] = 0
    mean = means.sum(axis=0, dtype=np.float64) / count
    if not units.biased:
        means[~rated] = mean
        return Factors(means, np.zeros_like(means), prior), noise

    diagonals[~rated] = np.inf
    variances = np.divide(noise, diagonals, out=diagonals)
    variance = variances.sum(axis=0, dtype=np.float64) / count
    moments = (means.T @ means).astype(np.float64) / count
    # The expected squared error: what the solutions leave, less the prior's share of that,
    # plus what their own uncertainty adds.
    squared_error = unexplained[rated].sum(dtype=np.float64) + count * (
        2 * mean @ penalty.pull
        - np.sum(moments * penalty.precision)
        + np.sum(noise - variance * np.diag(penalty.precision))
    )
    prior = _learned_prior(mean, moments - np.outer(mean, mean) + np.diag(variance), count)
    means[~rated], variances[~rated] = prior.mean, np.diag(prior.covariance)
    noise = max(float(squared_error / half.counts.sum()), _LEAST_NOISE)
    return Factors(means, variances, prior), noise


def _learned_prior(mean: Doubles, covariance: Doubles, count: int) -> Prior:
    """A handful of users or items say little, so some with a bias and no taste are counted too."""
    trust = count / (count + _IMAGINED_ENTITIES)
    covariance = trust * covariance + _LEAST_PRIOR_VARIANCE * np.eye(len(mean))
    covariance[-1, -1] += (1 - trust) * _BIAS_VARIANCE
    return Prior(trust * mean, covariance)
