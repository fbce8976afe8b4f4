"""The baselines again, in plain NumPy and SciPy. They share no code with purex."""

import itertools

import numpy as np
from scipy import optimize, special

import purex

#: The stopping threshold of `Flat`, and so the exploration rate of the rules with bounds.
RATE = 9.0


class Flat(purex.StoppingRule):
    def threshold(self, counts, delta):
        return RATE


def bernoulli_kl(x, y):
    return special.rel_entr(x, y) + special.rel_entr(1 - x, 1 - y)


def exponential_kl(x, y):
    return x / y - 1 - np.log(x / y)


def kl_bounds(kl, highest, means, pulls):
    """The lower and the upper bounds of the arms."""

    def end(mean, n, limit):
        if n * kl(mean, limit) <= RATE:
            return limit
        return optimize.brentq(lambda q: n * kl(mean, q) - RATE, mean, limit)

    arms = list(zip(means, pulls, strict=True))
    return (np.array([end(*arm, limit) for arm in arms]) for limit in (1e-15, highest))


def split(scores, m):
    order = np.argsort(-scores, kind="stable")
    return sorted(order[:m]), sorted(order[m:])


class Plain(purex.SamplingRule):
    """Pulls the arms that a generator yields. It is given the round, which is always current."""

    def __init__(self, generator, *arguments):
        self.generator, self.arguments, self.arms = generator, arguments, None

    def choose(self, now):
        self.arms = self.arms or self.generator(now, *self.arguments)
        return int(next(self.arms))


def lucb(now, m, kl, highest):
    while True:
        low, high = kl_bounds(kl, highest, now.means, now.pulls)
        top, rest = split(now.means, m)
        yield from (min(top, key=lambda k: low[k]), max(rest, key=lambda k: high[k]))


def successive_elimination(now, variances):
    racing = np.arange(len(variances))
    while True:
        width = np.sqrt(2 * RATE * variances / now.pulls)
        low = (now.means - width)[now.means.argmax()]
        racing = [k for k in racing if now.means[k] + width[k] >= low]
        yield from racing


def eb_tc(now, beta, slack, improved):
    """For unit Gaussians, with the tracking as Jourdan, Degenne and Kaufmann write it."""
    shares, pulled = {}, {}
    while True:
        means, n = now.means, now.pulls
        leader = means.argmax()
        cost = (means[leader] - means + slack) ** 2 / (2 / n[leader] + 2 / n) + improved * np.log(n)
        cost[leader] = np.inf
        pair = leader, cost.argmin()
        shares.setdefault(pair, []).append(beta or n[pair[1]] / (n[leader] + n[pair[1]]))
        is_due = pulled.get(pair, 0) <= (1 - np.mean(shares[pair])) * len(shares[pair])
        pulled[pair] = pulled.get(pair, 0) + is_due
        yield pair[int(is_due)]


def lingape(now, arms, items, m):
    while True:
        design = arms.T * now.pulls @ arms
        theta = np.linalg.solve(design, arms.T @ (now.pulls * now.means))
        ys = [items[j] - items[i] for i, j in itertools.product(*split(items @ theta, m))]
        y = max(ys, key=lambda y: y @ theta + np.sqrt(2 * RATE * y @ np.linalg.solve(design, y)))
        yield np.argmin([y @ np.linalg.solve(design + np.outer(a, a), y) for a in arms])


def thompson_chances(means, widths, beta, epsilon, rng):
    """The chance of each arm under top-two Thompson sampling, by discarding draws."""
    draws = rng.normal(means, widths, (400_000, len(means)))
    best = draws.argmax(axis=1)
    leaders = np.bincount(best, minlength=len(means)) / len(best)
    chances = beta * leaders
    for leader, chance in enumerate(leaders):
        challengers = best[draws.max(axis=1) > draws[:, leader] + epsilon]
        chances += (
            (1 - beta) * chance * np.bincount(challengers, minlength=len(means)) / len(challengers)
        )
    return chances


def peps(now, arms):
    """For unit noise. It discards draws until the best arm changes, and steps by AdaHedge."""
    cumulative, gap = np.zeros(len(arms)), 0.01
    while True:
        covariance = np.linalg.inv(arms.T * now.pulls @ arms)
        means = arms @ covariance @ arms.T @ (now.pulls * now.means)
        root, wrong = arms @ np.linalg.cholesky(covariance), []
        while not len(wrong):
            noise = now.rng.normal(size=(256, arms.shape[1])) @ root.T
            wrong = noise[(means + noise).argmax(axis=1) != means.argmax()]
        gains, rate = wrong[0] ** 2 / 2, np.log(len(arms)) / gap
        logs = rate * (cumulative - cumulative.max())
        logs -= np.logaddexp.reduce(logs)
        gap += np.logaddexp.reduce(logs + rate * gains) / rate - np.exp(logs) @ gains
        cumulative += gains
        even = now.t**-0.25
        yield now.rng.choice(len(arms), p=(1 - even) * np.exp(logs) + even / len(arms))


def kim_nelson(table, epsilon, delta, variances=None):
    """The winner and each arm's number of rewards, given a row of rewards for each arm."""
    k = len(table)
    if variances is None:
        first = 20
        eta = ((2 * delta / (k - 1)) ** (-2 / (first - 1)) - 1) / 2
        h2 = 2 * eta * (first - 1)
        s2 = (table[:, None, :first] - table[None, :, :first]).var(axis=2, ddof=1)
    else:
        first, h2, s2 = 1, -2 * np.log(2 * delta / (k - 1)), np.add.outer(variances, variances)
    racing, counts = list(range(k)), [0] * k
    for r in itertools.count(first):
        means = table[:, :r].mean(axis=1)
        w = np.maximum(0, epsilon / (2 * r) * (h2 * s2 / epsilon**2 - r))
        counts = [r if i in racing else counts[i] for i in range(k)]
        racing = [i for i in racing if all(means[i] >= means[j] - w[i, j] for j in racing)]
        if len(racing) == 1:
            return racing[0], counts
