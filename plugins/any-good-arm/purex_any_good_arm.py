"""Any arm above a threshold: a question with several right answers."""

import numbers

import numpy as np

import purex
from purex.compiled import ClosedForm, Comparisons, kernel, move


@kernel
def _cross(p, piece):
    """A row is an arm, and the side of the threshold on which the answer puts it."""
    arm, side, threshold = p.rows[piece, 0], p.rows[piece, 1], p.constants[0]
    if side * (p.mu[arm] - threshold) > 0.0:
        move(p, arm, threshold)


class AnyGoodArm(purex.Structure):
    """The index of any arm whose mean is above a threshold, or None if there is no such arm.

    Parameters
    ----------
    n_arms : int
        The number of arms.
    threshold : float
        The level to pass. It must lie strictly inside the family's range of means.
    family : Family, optional
        The distribution of the rewards; by default Gaussian, of variance 1.

    Examples
    --------
    >>> AnyGoodArm(3, 0.5).candidates([0.6, 0.2, 0.9])
    [2, 0]
    """

    mixes_families = True

    def __init__(self, n_arms, threshold, family=None):
        super().__init__(n_arms, family)
        families = [self.family.of_arm(arm) for arm in range(self.n_arms)]
        low, high = max(each.low for each in families), min(each.high for each in families)
        is_number = isinstance(threshold, numbers.Real) and not isinstance(threshold, bool)
        if not (is_number and low < threshold < high):
            raise purex.InputError(
                f"threshold must be a number strictly between {low:g} and {high:g} for "
                f"{self.family!r}; got {threshold!r}."
            )
        self.threshold = float(threshold)

    def answer(self, mu):
        return self.candidates(mu)[0]

    def candidates(self, mu):
        mu = np.asarray(mu, dtype=float)
        good = np.flatnonzero(mu > self.threshold)
        return good[np.argsort(-mu[good], kind="stable")].tolist() or [None]

    def answers(self):
        return [*range(self.n_arms), None]

    def pieces(self, answer):
        return list(range(self.n_arms)) if answer is None else [answer]

    def constraints(self, answer, piece, lam):
        return [lam[piece] >= self.threshold if answer is None else lam[piece] <= self.threshold]

    def describe(self, answer, names):
        return f"{'no arm' if answer is None else names[answer]} is above {self.threshold:g}"

    def closed_form(self):
        return ClosedForm(
            project=_cross,
            rows=lambda answer: [(arm, -1 if answer is None else 1) for arm in self.pieces(answer)],
            constants=[self.threshold],
            # Every wrong answer puts some arm on the wrong side.
            comparisons=Comparisons(count=self.n_arms, arms=1),
        )


@purex.hookimpl
def purex_structures():
    return {"any-good-arm": AnyGoodArm}
