"""Every arm within a tolerance of the best."""

import itertools
import math
import numbers

import numpy as np

import purex
from purex.compiled import ClosedForm, kernel, surpass, swap


@kernel
def _project(p, piece):
    """A row is an arm and the member that it beats by epsilon, or −1 if it is only to be good."""
    arm, member, epsilon = p.rows[piece, 0], p.rows[piece, 1], p.constants[0]
    if member < 0:
        surpass(p, arm, p.data[0], -epsilon, 1.0)
    else:
        swap(p, member, arm, epsilon)


class AllGoodArms(purex.Structure):
    """The arms whose mean is within `epsilon` of the best, as a sorted tuple.

    Parameters
    ----------
    n_arms : int
        The number of arms, from 2 to 2,000.
    epsilon : float
        How far below the best mean a good arm may be. It defines the answer, which is exact: an
        arm near that level takes many samples.
    family : Family, optional
        The distribution of the rewards; by default Gaussian, of variance 1.

    Examples
    --------
    >>> AllGoodArms(4, 0.1).answer([0.85, 0.9, 0.5, 0.82])
    (0, 1, 3)
    """

    mixes_families = True

    def __init__(self, n_arms, epsilon, family=None):
        super().__init__(n_arms, family)
        # An answer has a piece for each two of its members.
        if not 2 <= self.n_arms <= 2_000:
            raise purex.InputError(f"n_arms must be from 2 to 2,000; got {self.n_arms:,}.")
        is_number = isinstance(epsilon, numbers.Real) and not isinstance(epsilon, bool)
        if not (is_number and 0 <= epsilon < math.inf):
            raise purex.InputError(f"epsilon must be a number, at least 0; got {epsilon!r}.")
        self.epsilon = float(epsilon)
        kinds = {self.family.of_arm(arm).divergence_name for arm in range(self.n_arms)}
        if "exponential" in kinds and (self.epsilon or len(kinds) > 1):
            raise purex.InputError(
                "Exponential rewards give no safe statistic with epsilon, or beside other families."
            )
        if self.epsilon and kinds != {"gaussian"}:
            self.expected_failed_checks = {
                "gradients_are_bounded": "epsilon can push a mean to the end of its range"
            }

    def answer(self, mu):
        mu = np.asarray(mu, dtype=float)
        return tuple(np.flatnonzero(mu >= mu.max() - self.epsilon).tolist())

    def answers(self):
        if self.n_arms > 16:  # There are then over 100,000, which is too many to list.
            return None
        arms, sizes = range(self.n_arms), range(1, self.n_arms + 1)
        return [good for size in sizes for good in itertools.combinations(arms, size)]

    def pieces(self, answer):
        # A member is bad only if the best arm beats it by epsilon. Should that arm be an outsider,
        # it is a good outsider, so only members need a piece for beating another.
        outsiders = sorted(set(range(self.n_arms)).difference(answer))
        return [*itertools.permutations(answer, 2), *((arm, None) for arm in outsiders)]

    def constraints(self, answer, piece, lam):
        arm, member = piece
        if member is None:
            others = [other for other in range(self.n_arms) if other != arm]
            return [lam[arm] >= lam[others] - self.epsilon]
        return [lam[arm] >= lam[member] + self.epsilon]

    def describe(self, answer, names):
        return f"within {self.epsilon:g} of the best: {', '.join(names[arm] for arm in answer)}"

    def closed_form(self):
        return ClosedForm(
            project=_project,
            rows=self._rows,
            constants=[self.epsilon],
            data=range(self.n_arms),
            # One piece for each arm refutes every wrong answer: that a good arm is good, and that
            # the best arm beats a bad one.
            shared_pieces=self.n_arms,
        )

    def _rows(self, answer):
        return [(arm, -1 if member is None else member) for arm, member in self.pieces(answer)]


@purex.hookimpl
def purex_structures():
    return {"all-good-arms": AllGoodArms}
