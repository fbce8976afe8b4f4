"""The best of some sets of arms, when a pull of a set reveals each of its members."""

import numbers

import numpy as np

import purex


class SemiBanditBestSet(purex.Structure):
    """The index of the set with the largest total. Each set is also an action.

    Parameters
    ----------
    sets : list of lists of int
        At least two different sets of arms. A pull gives its rewards in the order listed here.
    n_arms : int, optional
        The number of arms. Each must be in some set, so by default the sets give it.
    family : Family, optional
        The distribution of the rewards; by default Gaussian, of variance 1.
    independent : bool, default True
        Whether the rewards of one pull are independent.

    Examples
    --------
    >>> SemiBanditBestSet([[0, 1], [1, 2]]).answer([0.3, 0.9, 0.5])
    1
    """

    def __init__(self, sets, n_arms=None, family=None, *, independent=True):
        self.sets = _as_sets(sets)
        covered = {arm for arms in self.sets for arm in arms}
        super().__init__(max(covered) + 1 if n_arms is None else n_arms, family)
        if max(covered) >= self.n_arms:
            raise purex.InputError(f"sets holds arm {max(covered)}, of only {self.n_arms} arms.")
        if missing := set(range(self.n_arms)) - covered:
            raise purex.InputError(f"Arm {min(missing)} is in no set, so no pull reveals it.")
        if not isinstance(independent, bool | np.bool_):
            raise purex.InputError(f"independent must be true or false; got {independent!r}.")
        self.independent = bool(independent)
        kinds = {self.family.of_arm(arm).divergence_name for arm in range(self.n_arms)}
        if "exponential" in kinds or self.family.estimates_variance:
            raise purex.InputError(f"Totals give no safe statistic with {self.family!r} rewards.")
        if kinds != {"gaussian"}:
            self.expected_failed_checks = {
                "gradients_are_bounded": "closing a large gap can push a mean to its range's end"
            }
        self._members = np.concatenate(self.sets)
        self._starts = np.cumsum([0, *map(len, self.sets[:-1])])

    def actions(self):
        return self.sets

    def answer(self, mu):
        return int(self._totals(mu).argmax())

    def answers(self):
        return range(len(self.sets))

    def pieces(self, answer):
        # Wherever a rival is best, it is at least as good as the answer. So these labels, with
        # `answers`, rightly promise that each piece holds every model of its rival.
        return [rival for rival in range(len(self.sets)) if rival != answer]

    def constraints(self, answer, piece, lam):
        lead = np.zeros(self.n_arms)
        lead[list(self.sets[piece])] += 1
        lead[list(self.sets[answer])] -= 1
        return [lead @ lam >= 0]

    def is_correct(self, answer, mu):
        totals = self._totals(mu)
        return bool(totals[answer] == totals.max())

    def is_tolerant(self):
        return False

    def describe(self, answer, names):
        return f"set {answer} is best: {', '.join(names[arm] for arm in self.sets[answer])}"

    def _totals(self, mu):
        return np.add.reduceat(np.asarray(mu, dtype=float)[self._members], self._starts)


def _as_sets(sets):
    try:
        listed = [list(arms) for arms in sets]
    except TypeError:
        listed = []
    if len(listed) < 2:
        raise purex.InputError("sets must hold at least two lists of arms, such as [[0, 1], [2]].")
    for index, arms in enumerate(listed):
        whole = all(isinstance(arm, numbers.Integral) and not isinstance(arm, bool) for arm in arms)
        if not (arms and whole and min(arms) >= 0 and len(set(arms)) == len(arms)):
            raise purex.InputError(f"Set {index} must list one or more distinct arms, by index.")
    if len(set(map(frozenset, listed))) < len(listed):
        raise purex.InputError("Two of the sets are the same, so they always tie. Remove one.")
    return [tuple(map(int, arms)) for arms in listed]


@purex.hookimpl
def purex_structures():
    return {"semi-bandit-best-set": SemiBanditBestSet}
