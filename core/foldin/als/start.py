"""Where the sweeps start: damped item biases, and the residuals' leading singular vectors."""

import numpy as np

from foldin.als.matrix import Fixed, Half
from foldin.arrays import Floats
from foldin.solver.blocks import Counterparts, Rows
from foldin.solver.problem import Penalty, Prior, Units
from foldin.solver.projection import project

_DAMPING = 10.0
_SUBSPACE_ITERATIONS = 4
_FACTOR_RMS = 0.25


def initial_items(users: Half, items: Half, rank: int, units: Units, seed: int) -> Floats:
    """`[factors, bias]` of each item."""
    item_biases = _damped_means(items, np.zeros((len(users.counts) + 1, 1), np.float32), units)
    user_biases = _damped_means(users, item_biases, units)
    random = np.random.default_rng(seed)
    basis = random.standard_normal((len(item_biases), rank), np.float32)
    for _ in range(_SUBSPACE_ITERATIONS):
        image = _multiply(users, user_biases, np.hstack([basis, item_biases]), units)
        basis = _multiply(items, item_biases, np.hstack([image, user_biases]), units)
        basis = _orthonormal(basis)
    return np.hstack([basis * np.float32(_FACTOR_RMS * len(basis) ** 0.5), item_biases])


def _damped_means(half: Half, other_biases: Floats, units: Units) -> Floats:
    """A damped mean is the least-squares solution at rank 0."""
    penalty = Penalty.of(Prior(np.zeros(1), np.eye(1)), _DAMPING)
    biases: Floats = half.run(penalty.solve, Fixed(other_biases, 0 * other_biases, units))[0]
    return biases


def _multiply(half: Half, biases: Floats, other: Floats, units: Units) -> Floats:
    product: Floats = half.run(_project, Fixed(other, None, units), biases.ravel())[0]
    return product


def _project(rows: Rows, fixed: Counterparts, biases: Floats) -> tuple[Floats]:
    return (project(rows, fixed, biases),)


def _orthonormal(columns: Floats) -> Floats:
    """The left singular vectors, and zeros for those that the columns do not span."""
    wide = columns.astype(np.float64)
    squares, directions = np.linalg.eigh(wide.T @ wide)
    spanned = squares > max(1e-12 * squares[-1], 1e-20)
    scales = np.where(spanned, squares, np.inf) ** -0.5
    return np.asarray(wide @ (directions * scales)[:, ::-1], np.float32)
