"""Solving packed systems side by side, one in each lane."""

from foldin.arrays import Floats
from foldin.compiled import inlined, inner
from foldin.solver.gram import corner
from foldin.solver.lanes import (
    LANES,
    Lanes,
    broadcast,
    load,
    maximum,
    splat,
    sqrt,
    store,
)

# Of the diagonal, per unknown. Under a weaker prior, rounding could leave a matrix indefinite.
_LEAST_RIDGE = 1e-6


@inner
def add_prior(system: Floats, size: int, prior: Floats, diagonal: Floats) -> None:
    for row in range(size):
        last = corner(row) + row
        least = load(system, last * LANES) * splat(1 + _LEAST_RIDGE * size * (row < size - 1))
        for at in range(corner(row), last + 1):
            store(system, at * LANES, load(system, at * LANES) + broadcast(prior, at))
        store(system, last * LANES, maximum(load(system, last * LANES), least))
        store(diagonal, row * LANES, load(system, last * LANES))


@inlined
def _pivot(rest: Lanes, column: int, size: int, diagonal: Floats) -> Lanes:
    """What the factor's diagonal holds: one over the root, except in the right-hand side."""
    if column >= size - 1:
        return rest
    least = load(diagonal, column * LANES) * splat(_LEAST_RIDGE * size / 2)
    return splat(1) / sqrt(maximum(rest, least))


@inner
def solve_lanes(system: Floats, size: int, diagonal: Floats) -> None:
    """Factorise one system in each lane, and solve into the last row.

    The last entry becomes the part of the squared targets that the solution leaves unexplained.
    """
    # Two columns and four rows at a time. Those past the end are scratch space.
    for column in range(0, size, 2):
        own, next_own = corner(column) * LANES, corner(column + 1) * LANES
        inverse = next_inverse = link = splat(0)
        for row in range(column, size, 4):
            r0, r1 = corner(row) * LANES, corner(row + 1) * LANES
            r2, r3 = corner(row + 2) * LANES, corner(row + 3) * LANES
            at, beside = column * LANES, (column + 1) * LANES
            s0, t0 = load(system, r0 + at), load(system, r0 + beside)
            s1, t1 = load(system, r1 + at), load(system, r1 + beside)
            s2, t2 = load(system, r2 + at), load(system, r2 + beside)
            s3, t3 = load(system, r3 + at), load(system, r3 + beside)
            for earlier in range(0, at, LANES):
                s, t = load(system, own + earlier), load(system, next_own + earlier)
                x0, x1 = load(system, r0 + earlier), load(system, r1 + earlier)
                x2, x3 = load(system, r2 + earlier), load(system, r3 + earlier)
                s0, s1, s2, s3 = s0 - s * x0, s1 - s * x1, s2 - s * x2, s3 - s * x3
                t0, t1, t2, t3 = t0 - t * x0, t1 - t * x1, t2 - t * x2, t3 - t * x3
            if row == column:
                s0 = inverse = _pivot(s0, column, size, diagonal)
                s1 = link = s1 * inverse
                t1 = next_inverse = _pivot(t1 - link * link, column + 1, size, diagonal)
            else:
                s0, s1 = s0 * inverse, s1 * inverse
                t1 = (t1 - s1 * link) * next_inverse
                store(system, r0 + beside, (t0 - s0 * link) * next_inverse)
            s2, s3 = s2 * inverse, s3 * inverse
            t2, t3 = (t2 - s2 * link) * next_inverse, (t3 - s3 * link) * next_inverse
            store(system, r0 + at, s0)
            for start, left, right in (r1, s1, t1), (r2, s2, t2), (r3, s3, t3):
                store(system, start + at, left)
                store(system, start + beside, right)
    answer = corner(size - 1) * LANES
    for row in range(size - 2, -1, -1):
        own = corner(row) * LANES
        unknown = load(system, answer + row * LANES) * load(system, own + row * LANES)
        store(system, answer + row * LANES, unknown)
        for at in range(0, row * LANES, LANES):
            store(system, answer + at, load(system, answer + at) - unknown * load(system, own + at))
