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
        (user, item): (time, None if np.isnan(rating) else rating)
        for user, item, rating, time in zip(*columns, strict=True)
    }
    before = _histories(words)
    for user, item, rating, time in events:
        if time >= words.get((user, item), (-np.inf,))[0]:
            words[user, item] = time, rating
    after = _histories(words)

    table = {}
    rows = {k: {name: row for row, name in enumerate(s.ids)} for k, s in snapshot.sides.items()}
    for key in before.keys() | after.keys():
        kind, name = key.split(":", 1)
        side, limit = snapshot.sides[kind], snapshot.facts.recipe.settled_after
        if before[key] == after[key] or (kind == "item" and limit and len(before[key]) >= limit):
            solution, count = side.factors.means[rows[kind][name]], len(before[key])
        elif count := len(after[key]):
            solution = _solve(snapshot, rows, kind, after[key])
            if kind == "user" and snapshot.facts.recipe.recency and snapshot.facts.units.biased:
                timed = [(words[name, item][0], item, value) for item, value in after[key].items()]
                solution[-1] += _mood(snapshot, rows["item"], solution, timed)
        else:
            continue
        table[key] = _vector(snapshot, kind, solution), count
    return table


def _histories(words):
    histories = defaultdict(dict)
    for (user, item), (_, rating) in words.items():
        if rating is not None:
            histories[f"user:{user}"][item] = histories[f"item:{item}"][user] = rating
    return histories


def _solve(snapshot, row_of, kind, history):
    other = snapshot.sides[other_kind := "item" if kind == "user" else "user"]
    rows = [row_of[other_kind].get(name, -1) for name in history]
    mean, deviation, biased = snapshot.facts.units
    targets = (np.array(list(history.values())) - mean) / deviation
    means, variances = other.factors.means[rows], other.factors.variances[rows]
    prior = snapshot.sides[kind].factors.prior
    return solve_one(means, variances, targets, prior, snapshot.facts.noise, biased)[0]


def _mood(snapshot, row_of, solution, timed):
    items, (mean, deviation, _) = snapshot.sides["item"], snapshot.facts.units
    known = [(time, row_of.get(item, len(items.ids)), value) for time, item, value in timed]
    latest = sorted((entry for entry in known if entry[0] > -1e15), reverse=True)[:32]
    if not latest or latest[0][0] * 1000 < snapshot.facts.newest_time:
        return 0
    counterparts = items.factors.means[[row for _, row, _ in latest]]
    predicted = counterparts[:, :-1] @ solution[:-1] + counterparts[:, -1] + solution[-1]
    errors = (np.array([value for *_, value in latest]) - mean) / deviation - predicted
    weights = 0.95 ** np.arange(len(latest))
    return weights @ errors / (weights.sum() + 10)


def _vector(snapshot, kind, solution):
    mean, deviation, _ = snapshot.facts.units
    bias = deviation * float(solution[-1])
    last = [mean + bias, 1] if kind == "user" else [1, bias]
    return np.append(solution[:-1] * deviation**0.5, last)


def with_forgets(snapshot, events, forgets):
    """The events, and then a delete of every pair of each user at their time in seconds."""
    stored = snapshot.events()
    pairs = {*zip(stored.users, stored.items, strict=True), *(event[:2] for event in events)}
    return [*events, *((u, i, None, forgets[u]) for u, i in sorted(pairs) if u in forgets)]
