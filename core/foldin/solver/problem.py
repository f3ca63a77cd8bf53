"""One side's least-squares problems, with the other side held fixed."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foldin.arrays import Bools, Doubles, Floats, Int32s, Int64s
from foldin.compiled import in_parallel
from foldin.solver import kernel
from foldin.solver.blocks import Counterparts, Rows, aligned_zeros, padded

_NO_SUMS = np.empty((0, 0))
_AT_ONCE = 8192  # rows


class Prior(NamedTuple):
    """A Gaussian over one side's `[factors, bias]`."""

    mean: Doubles
    covariance: Doubles


class Factors(NamedTuple):
    """`[factors, bias]` of each user or each item, standardised. The last row is the average."""

    means: Floats
    variances: Floats
    prior: Prior

    def only(self, rows: Int32s) -> "Factors":
        """These, and the average."""
        at = np.append(rows, -1)
        return Factors(self.means[at], self.variances[at], self.prior)

    def replaced(self, rows: Bools, means: Floats, variances: Floats) -> "Factors":
        means = np.where(rows[:, None], means, self.means)
        return Factors(means, np.where(rows[:, None], variances, self.variances), self.prior)


class Units(NamedTuple):
    """How ratings are standardised, and whether the model has biases."""

    mean: float
    deviation: float
    biased: bool


def counterparts(means: Floats, variances: Floats | None, units: Units) -> Counterparts:
    """Without variances it serves only `project`."""
    halves, size = [means] if variances is None else [means, variances], means.shape[1] + 1
    width = padded(size)
    table = aligned_zeros(len(means) * len(halves) * width).reshape(len(means), -1)

    def fill(rows: slice) -> None:
        for start, columns in zip((0, width), halves, strict=False):
            table[rows, start : start + size - 2] = columns[rows, :-1]
            table[rows, start + size - 1] = columns[rows, -1]
        table[rows, size - 2] = units.biased

    in_parallel(fill, [slice(at, at + _AT_ONCE) for at in range(0, len(means), _AT_ONCE)])
    return Counterparts(table, size, units.mean, units.deviation)


def solve_costs(lengths: Int64s, rank: int) -> Int64s:
    """Roughly the nanoseconds that one core needs for histories of these lengths."""
    return (lengths + rank // 2) * (10 + rank * rank // 50)


class Penalty(NamedTuple):
    """What a prior adds to each entity's equations: `noise·C⁻¹` and `noise·C⁻¹·m`."""

    precision: Doubles
    pull: Doubles
    packed: Floats

    @classmethod
    def of(cls, prior: Prior, noise: float) -> "Penalty":
        precision = noise * np.linalg.inv(prior.covariance)
        pull = precision @ prior.mean
        square = np.pad(np.vstack([precision, pull]), ((0, 0), (0, 1))).astype(np.float32)
        return cls(precision, pull, square[np.tril_indices(len(square))])

    def solve(self, rows: Rows, fixed: Counterparts) -> tuple[Floats, Floats, Floats]:
        """Each entity's solution, its matrix's diagonal, and its unexplained squared targets."""
        return kernel.solve(rows, fixed, self.packed, _NO_SUMS)


@dataclass(frozen=True)
class Problem:
    """Solves `(Σ a·aᵀ + Σ variances + noise·C⁻¹) x = Σ t·a + noise·C⁻¹·m` for many entities."""

    fixed: Counterparts
    penalty: Penalty

    @classmethod
    def of(cls, fixed: Counterparts, prior: Prior, noise: float) -> "Problem":
        return cls(fixed, Penalty.of(prior, noise))

    def solve(self, rows: Rows) -> tuple[Floats, Floats, Floats]:
        return self.penalty.solve(rows, self.fixed)

    def zero_sums(self, count: int) -> Doubles:
        return np.zeros((count, self.fixed.size * (self.fixed.size + 1) // 2))

    def add(self, rows: Rows, sums: Doubles) -> None:
        kernel.add_sums(rows, self.fixed, 1.0, sums)

    def remove(self, rows: Rows, sums: Doubles) -> None:
        kernel.add_sums(rows, self.fixed, -1.0, sums)

    def solve_sums(self, sums: Doubles) -> Floats:
        starts = np.zeros(len(sums) + 1, np.int64)
        nothing = Rows(starts, np.empty(0, np.int32), np.empty(0, np.float32))
        return kernel.solve(nothing, self.fixed, self.penalty.packed, sums)[0]
