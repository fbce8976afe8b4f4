"""The largest mean under a cap, from constraints alone."""

import numbers

import numpy as np

import purex


class CappedBestArm(purex.Structure):
    """The arm with the largest mean that stays under a cap, or None."""

    def __init__(self, n_arms, cap, family=None):
        super().__init__(n_arms, family)
        low, high = self.family.low, self.family.high
        if isinstance(cap, bool) or not isinstance(cap, numbers.Real) or not low < cap < high:
            raise purex.InputError(f"cap must be a number between {low} and {high}; got {cap!r}.")
        self.cap = float(cap)

    def answer(self, mu):
        under = np.flatnonzero(np.asarray(mu) < self.cap)
        return int(max(under, key=lambda arm: mu[arm])) if len(under) else None

    def answers(self):
        return [*range(self.n_arms), None]

    def pieces(self, answer):
        return range(self.n_arms)

    def constraints(self, answer, piece, lam):
        if answer is None:  # some arm is under the cap after all
            return [lam[piece] <= self.cap]
        if piece == answer:  # the answer is not
            return [lam[answer] >= self.cap]
        return [lam[answer] <= lam[piece], lam[piece] <= self.cap]

    def describe(self, answer, names):
        if answer is None:
            return f"no arm is under {self.cap:g}"
        return f"{names[answer]} is the best under {self.cap:g}"


@purex.hookimpl
def purex_structures():
    return {"capped-best-arm": CappedBestArm}
