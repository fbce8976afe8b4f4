"""Problems and structures that several test files use."""

import json
from pathlib import Path

import numpy as np
import pytest

import purex

SHARED = Path(__file__).parent.parent.parent / "shared"


def reference_times():
    """Independently computed characteristic times, as pytest cases; one skipped case if absent."""
    path = SHARED / "characteristic-times.json"
    if not path.exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason="no reference figures here"))]
    return [pytest.param(entry, id=entry["name"]) for entry in json.loads(path.read_text())]


class Ellipsoid(purex.Structure):
    """Whether the means are in an ellipsoid. Only the answer "no" has convex pieces."""

    def __init__(self, center, shape, family=None):
        super().__init__(len(center), family)
        self.center, self.root = np.array(center), np.linalg.cholesky(shape).T

    def answer(self, mu):
        return bool(np.linalg.norm(self.root @ (mu - self.center)) <= 1)

    def pieces(self, answer):
        return ["everything"] if answer else ["inside"]

    def constraints(self, answer, piece, lam):
        import cvxpy as cp

        return [] if answer else [cp.norm(self.root @ (lam - self.center)) <= 1]


class PlainBestArm(purex.Structure):
    """Best arm from the three required hooks alone."""

    def answer(self, mu):
        return int(np.argmax(mu))

    def pieces(self, answer):
        return [rival for rival in range(self.n_arms) if rival != answer]

    def constraints(self, answer, rival, lam):
        return [lam[rival] >= lam[answer]]


class ListedBestArm(PlainBestArm):
    """The same, with the list of answers that the stopping rule "betting" needs."""

    def answers(self):
        return range(self.n_arms)


class OnePiece(purex.Structure):
    """Any convex set, as the only piece of the only answer."""

    def __init__(self, n_arms, constraints, family=None, features=None):
        super().__init__(n_arms, family, features)
        self._constraints = constraints

    def answer(self, mu):
        return "outside"

    def pieces(self, answer):
        return ["set"]

    def constraints(self, answer, piece, lam):
        return self._constraints(lam)


def _features(angle):
    return np.vstack([np.eye(6), [np.cos(angle), np.sin(angle), 0, 0, 0, 0]])


_L1 = 1.25 + 0.25 * np.arange(20)
_L2 = [0, *range(96, 105)]

BERNOULLI = purex.BestArm(5, purex.Bernoulli()), [0.19, 0.21, 0.3, 0.2, 0.18]
GAUSSIAN = purex.BestArm(4), [0.85, 1, 0.8, 0.7]
LINEAR = purex.LinearBestArm(_features(0.1)[::-1]), [2, 0, 0, 0, 0, 0]
LINEAR_THRESHOLD = purex.LinearThreshold(_features(0.01), 0.9), [1, 0, 0, 0, 0, 0]
L1 = purex.LipschitzBestArm(_L1[::-1], 0.9), (9 * np.cos(_L1) / (_L1**2 + 10))[::-1]
L2 = purex.LipschitzBestArm(_L2[::-1], 0.01), [*[0.99] * 4, 1, *[0.99] * 4, 1.06]
