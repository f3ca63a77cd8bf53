import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldin.history import starts_of
from foldin.solver.blocks import Rows
from foldin.solver.problem import Prior, Problem, Units, counterparts
from tests.reference import solve_one

RANKS = [1, 2, 6, 7, 14, 15, 16, 30, 32, 50, 63, 128, 256]
LENGTHS = [
    0,
    1,
    2,
    15,
    63,
    64,
    65,
    129,
    700,
    *[3] * 10,
]  # around a block, and over one batch of lanes
OTHERS, NOISE, UNITS = 60, 0.6, Units(3.0, 1.5, biased=True)


def check_against_reference(rank, lengths, seed=0):
    random = np.random.default_rng(seed)
    means = random.normal(0, 0.3, (OTHERS + 1, rank + 1)).astype(np.float32)
    variances = random.uniform(0, 0.05, means.shape).astype(np.float32)
    mixing = random.normal(0, 0.3 / rank**0.5, (rank + 1, rank + 1))
    prior = Prior(random.normal(0, 0.1, rank + 1), mixing @ mixing.T + 0.02 * np.eye(rank + 1))
    others = random.integers(0, OTHERS + 5, sum(lengths), dtype=np.int32)  # some past the table
    values = random.uniform(1, 5, sum(lengths)).astype(np.float32)
    values[random.random(len(values)) < 0.1] = np.nan
    rows = Rows(starts_of(np.array(lengths)), others, values)

    problem = Problem.of(counterparts(means, variances, UNITS), prior, NOISE)
    solutions, diagonals, _ = problem.solve(rows)
    sums = problem.zero_sums(len(lengths))
    problem.add(rows, sums)
    from_sums = problem.solve_sums(sums)

    for entity in range(len(lengths)):
        own = np.arange(rows.starts[entity], rows.starts[entity + 1])
        own = own[~np.isnan(values[own])]
        at, targets = np.minimum(others[own], OTHERS), (values[own] - 3.0) / 1.5
        solution, diagonal = solve_one(means[at], variances[at], targets, prior, NOISE)
        np.testing.assert_allclose(solutions[entity], solution, atol=2e-5)
        np.testing.assert_allclose(from_sums[entity], solution, atol=2e-5)
        np.testing.assert_allclose(diagonals[entity], diagonal, rtol=1e-5)


@pytest.mark.parametrize("rank", RANKS)
def test_agrees_with_float64_reference(rank):
    check_against_reference(rank, LENGTHS)


def test_every_rank():
    for rank in range(1, 257):
        check_against_reference(rank, [1, 20], seed=rank)


@given(
    st.integers(1, 40), st.lists(st.integers(0, 250), min_size=1, max_size=35), st.integers(0, 99)
)
def test_any_batch(rank, lengths, seed):
    check_against_reference(rank, lengths, seed)


@given(st.sampled_from(RANKS), st.integers(1, 5), st.integers(1, 3000), st.integers(-3, 3))
def test_singular_systems_stay_finite_and_fit(rank, distinct, length, magnitude):
    random = np.random.default_rng(length)
    means = (random.normal(0.5, 1, (distinct, rank + 1)) * 10.0**magnitude).astype(np.float32)
    means[:, -1] = 0
    others = random.integers(0, distinct, length, dtype=np.int32)
    values = means[others] @ random.normal(0, 1, rank + 1).astype(np.float32)
    fixed = counterparts(means, 0 * means, Units(0.0, 1.0, biased=False))
    problem = Problem.of(fixed, Prior(np.zeros(rank + 1), np.eye(rank + 1)), noise=1e-15)
    (solution,), _, _ = problem.solve(Rows(np.array([0, length]), others, values))
    np.testing.assert_allclose(means[others] @ solution, values, atol=0.02 * np.abs(values).max())


CHECK_IN_NEW_PROCESS = """
from foldin.solver import kernel, lanes
from tests.test_solver import LENGTHS, RANKS, check_against_reference
for rank in RANKS:
    check_against_reference(rank, LENGTHS)
print(lanes.LANES, len(kernel.solve.stats.cache_misses))
"""
TARGETS = {"generic": {"NUMBA_CPU_NAME": "generic"}}
if platform.machine() == "x86_64":
    TARGETS["avx2"] = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}


@pytest.mark.parametrize("target", TARGETS)
def test_other_cpus_agree_and_compile_once(target, tmp_path, request):
    env = os.environ | TARGETS[target] | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", CHECK_IN_NEW_PROCESS]
    for compilations in (1, 0):
        output = subprocess.check_output(command, env=env, cwd=request.config.rootpath, text=True)
        assert output.split() == ["8", str(compilations)]
