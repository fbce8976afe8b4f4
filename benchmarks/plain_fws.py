"""Algorithm 1 for best arm in plain NumPy and linprog. It shares no code with purex."""

import math

import numpy as np
from scipy.optimize import linprog
from scipy.special import rel_entr


def gaussian(x, y):
    return (x - y) ** 2 / 2


def bernoulli(x, y):
    return rel_entr(x, y) + rel_entr(1 - x, 1 - y)


def gradients(divergence, weights, means):
    """A row for each rival of the leader."""
    leader = means.argmax()
    rivals = np.delete(np.arange(len(means)), leader)
    pooled = (weights[leader] * means[leader] + weights[rivals] * means[rivals]) / (
        weights[leader] + weights[rivals]
    )
    rows = np.zeros((len(rivals), len(means)))
    rows[:, leader] = divergence(means[leader], pooled)
    rows[np.arange(len(rivals)), rivals] = divergence(means[rivals], pooled)
    return rows


def game(payoffs):
    """The z in the simplex that maximises the least entry of payoffs·z, and that value."""
    n_rows, n = payoffs.shape
    scale = np.abs(payoffs).max() or 1.0
    solution = linprog(
        [0] * n + [-1],
        A_ub=np.column_stack([-payoffs / scale, np.ones(n_rows)]),
        b_ub=np.zeros(n_rows),
        A_eq=[[1] * n + [0]],
        b_eq=[1],
        bounds=[(0, None)] * n + [(None, None)],
    )
    return solution.x[:n], solution.x[n] * scale


def run(divergence, n_arms, pull, delta, budget=math.inf):
    """The arms pulled until the heuristic threshold is passed."""
    arms = list(range(n_arms))
    sums, counts = np.array([pull(arm) for arm in arms], dtype=float), np.ones(n_arms)
    x, t = counts / n_arms, n_arms
    while t < budget:
        means = sums / counts
        statistic = (gradients(divergence, counts, means) @ counts).min()
        if statistic > math.log((1 + math.log(t)) / delta):
            break
        t += 1
        if math.isqrt(t // n_arms) ** 2 == t // n_arms or (means == means.max()).sum() > 1:
            z = np.full(n_arms, 1 / n_arms)
        else:
            rows = gradients(divergence, x, means)
            values = rows @ x
            near = values < values.min() + t**-0.9 / n_arms
            rows[:, means.argmax()] *= 1 + 1e-6  # a tie goes to the leader
            z = game(rows[near] - values[near, None])[0]
        x = (1 - 1 / t) * x + z / t
        arm = int(np.argmax(np.round(x / counts * t, 10)))
        sums[arm] += pull(arm)
        counts[arm] += 1
        arms.append(arm)
    return arms
