"""Turning new factors to point the way the serving model's do. No prediction changes."""

import numpy as np

from foldin.als.sweeps import Fit
from foldin.arrays import Doubles
from foldin.solver.problem import Factors, Prior
from foldin_batch.succession import Succession


def rotated(fit: Fit, succession: Succession) -> Fit:
    """By the rotation that brings the items closest, each weighted by its ratings in both."""
    old, rows = succession.earlier.sides["item"], succession.earlier_rows("item")
    if old.factors.means.shape[1] != fit.items.means.shape[1]:
        return fit
    counts = np.minimum(old.counts[rows], succession.corpus.counts["item"])
    weighted = fit.items.means[:-1, :-1] * counts.astype(np.float64)[:, None]
    left, _, right = np.linalg.svd(weighted.T @ old.factors.means[rows, :-1])
    turn = np.eye(len(left) + 1)  # the bias stays
    turn[:-1, :-1] = left @ right
    return fit._replace(users=_turned(fit.users, turn), items=_turned(fit.items, turn))


def _turned(factors: Factors, turn: Doubles) -> Factors:
    prior = Prior(factors.prior.mean @ turn, turn.T @ factors.prior.covariance @ turn)
    narrow = turn.astype(np.float32)
    return Factors(factors.means @ narrow, factors.variances @ narrow**2, prior)
