"""Short float64 versions of the maths, which share no code with the product."""

from collections import defaultdict

import numpy as np
import scipy.linalg


def solve_one(means, variances, targets, prior, noise, biased=True):
    """One entity, from its counterparts' [factors, bias] and its standardised ratings."""
    rows = means.astype(np.float64)
    targets = targets - rows[:, -1]
    rows[:, -1] = biased
    spread = variances.sum(axis=0, dtype=np.float64)
    spread[-1] = 0
    precision = noise * np.linalg.inv(prior.covariance)
    matrix = rows.T @ rows + np.diag(spread) + precision
    solution = scipy.linalg.solve(matrix, rows.T @ targets + precision @ prior.mean, assume_a="pos")
    return solution, np.diag(matrix)


def expected_table(snapshot, events):
    """{key: (vector, count)} after events (user, item, rating or None, seconds), listed as sent."""
    stored = snapshot.events()
    columns = stored.users, stored.items, stored.values.tolist(), (stored.times / 1000).tolist()
    words = {
        (u, i): (time, None if np.isnan(r) else r) for u, i, r, time in zip(*columns, strict=True)
    }
    before = _histories(words)
    for user, item, rating, time in events:
        if time >= words.get((user, item), (-np.inf,))[0]:
            words[user, item] = time, rating
    after = _histories(words)

    table = {}
    for key in before.keys() | after.keys():
        kind, name = key.split(":", 1)
        side = snapshot.sides[kind]
        limit = snapshot.facts.recipe.settled_after
        if before[key] == after[key] or (kind == "item" and limit and len(before[key]) >= limit):
            solution = side.factors.means[side.row_of[name]]
            table[key] = _vector(snapshot, kind, solution), len(before[key])
        elif after[key]:
            table[key] = (
                _vector(snapshot, kind, _solve(snapshot, kind, after[key])),
                len(after[key]),
            )
    return table


def average_vector(snapshot, kind):
    return _vector(snapshot, kind, snapshot.sides[kind].factors.means[-1])


def _histories(words):
    histories = defaultdict(dict)
    for (user, item), (_, rating) in words.items():
        if rating is not None:
            histories[f"user:{user}"][item] = histories[f"item:{item}"][user] = rating
    return histories


def _solve(snapshot, kind, history):
    other = snapshot.sides["item" if kind == "user" else "user"]
    rows = [other.row_of.get(name, -1) for name in history]
    mean, deviation, biased = snapshot.facts.units
    targets = (np.array(list(history.values())) - mean) / deviation
    means, variances = other.factors.means[rows], other.factors.variances[rows]
    prior = snapshot.sides[kind].factors.prior
    return solve_one(means, variances, targets, prior, snapshot.facts.noise, biased)[0]


def _vector(snapshot, kind, solution):
    mean, deviation, _ = snapshot.facts.units
    bias = deviation * float(solution[-1])
    return np.append(
        solution[:-1] * deviation**0.5, [mean + bias, 1] if kind == "user" else [1, bias]
    )
