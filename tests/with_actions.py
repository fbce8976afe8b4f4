"""Best arm, under several kinds of pull."""

import itertools
import math

import numpy as np

import purex


class Listed(purex.BestArm):
    independent = True

    def __init__(self, sets, family=None):
        super().__init__(max(map(max, sets)) + 1, family)
        self.sets = sets

    def actions(self):
        return self.sets


class Cascade(Listed):
    """A pull shows a list of m arms, which is read until the first click."""

    def __init__(self, n_arms, m):
        super().__init__(list(itertools.permutations(range(n_arms), m)), purex.Bernoulli())

    def chances_seen(self, action, means):
        misses = [1 - means[arm] for arm in self.sets[action]]
        return [math.prod(misses[:i]) for i in range(len(misses))]

    def are_seen(self, action, rewards):
        return np.cumsum(rewards) - rewards == 0


class PooledCascade(Cascade):
    def __init__(self, n_arms, m):
        super().__init__(n_arms, m)
        self.lists = np.array(self.sets)

    def best_action(self, gains, means):
        misses = 1 - means[self.lists]
        chances = np.cumprod(np.column_stack([np.ones(len(misses)), misses[:, :-1]]), axis=1)
        return (chances * gains[self.lists]).sum(axis=1).argmax()


class PooledSubsets(Listed):
    """A pull reveals any one arm, or any set of up to m."""

    def __init__(self, n_arms, m):
        sizes = range(1, m + 1)
        super().__init__([s for k in sizes for s in itertools.combinations(range(n_arms), k)])
        self.m = m
        self.index = {arms: action for action, arms in enumerate(self.sets)}

    def best_action(self, gains, means):
        top = np.argsort(-gains, kind="stable")[: self.m]
        return self.index[tuple(sorted(top[gains[top] > 0].tolist() or [0]))]
