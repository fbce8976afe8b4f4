"""The best arm when the means vary smoothly over a graph: a curved domain."""

import math
import numbers

import numpy as np

import purex


class SpectralBestArm(purex.Structure):
    """The best arm, given that Σ (μ_a − μ_b)² over the edges (a, b) is at most `smoothness`."""

    def __init__(self, n_arms, edges, smoothness, family=None):
        super().__init__(n_arms, family)
        self.edges = _as_edges(edges, self.n_arms)
        real = isinstance(smoothness, numbers.Real) and not isinstance(smoothness, bool)
        if not real or not 0 < smoothness < math.inf:
            raise purex.InputError(f"smoothness must be a positive number; got {smoothness!r}.")
        self.smoothness = float(smoothness)
        if self.family.divergence_name == "exponential" or self.family.estimates_variance:
            raise purex.InputError(
                f"A smoothness bound gives no safe statistic with {self.family!r} rewards."
            )

    def answer(self, mu):
        return int(np.argmax(mu))

    def answers(self):
        return range(self.n_arms)

    def pieces(self, answer):
        # With `answers`, these labels promise that a piece holds every model of its rival.
        return [rival for rival in range(self.n_arms) if rival != answer]

    def constraints(self, answer, piece, lam):
        return [lam[piece] >= lam[answer]]

    def domain(self, lam):
        import cvxpy as cp  # here, so that listing the plugins does not wait for it

        # A norm, not a sum of squares: both sides then have the units of the means.
        a, b = self.edges.T
        return [cp.norm(lam[a] - lam[b]) <= math.sqrt(self.smoothness)]

    def is_correct(self, answer, mu):
        return bool(mu[answer] == np.max(mu))

    def relaxation(self):
        return purex.BestArm(self.n_arms, self.family)

    def is_tolerant(self):
        return False

    def describe(self, answer, names):
        return f"{names[answer]} is best"


def _as_edges(edges, n_arms):
    try:
        table = np.array(edges)
    except ValueError:  # ragged
        table = np.empty(0)
    if table.dtype.kind not in "iu" or table.shape[1:] != (2,) or len(table) == 0:
        raise purex.InputError("edges must be a list of pairs of arms, such as [[0, 1], [1, 2]].")
    for a, b in table.tolist():
        if a == b or min(a, b) < 0 or max(a, b) >= n_arms:
            raise purex.InputError(f"The edge {[a, b]} must join two of arms 0 to {n_arms - 1}.")
    return table


@purex.hookimpl
def purex_structures():
    return {"spectral-best-arm": SpectralBestArm}
