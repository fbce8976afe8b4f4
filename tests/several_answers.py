"""A question with several right answers."""

import numpy as np

import purex


class AnyGood(purex.Structure):
    """Any arm whose mean is positive, or None if there is none."""

    def __init__(self, variances):
        super().__init__(len(variances), purex.Gaussian(variances))

    def answer(self, mu):
        return self.candidates(mu)[0]

    def candidates(self, mu):
        return [int(arm) for arm in np.argsort(-mu) if mu[arm] > 0] or [None]

    def pieces(self, answer):
        return range(self.n_arms) if answer is None else [answer]

    def constraints(self, answer, piece, lam):
        return [lam[piece] >= 0 if answer is None else lam[piece] <= 0]
