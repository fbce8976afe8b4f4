"""The best of some listed sets of arms."""

import numbers

import numpy as np

import purex


class BestSet(purex.Structure):
    """The index of the listed set of arms with the largest total."""

    def __init__(self, n_arms, sets, family=None):
        super().__init__(n_arms, family)
        self.sets = _as_sets(sets, self.n_arms)
        self._members = np.zeros((len(self.sets), self.n_arms))
        for row, arms in zip(self._members, self.sets, strict=True):
            row[list(arms)] = 1
        if self.family.divergence_name == "exponential" or self.family.estimates_variance:
            raise purex.InputError(f"Totals give no safe statistic with {self.family!r} rewards.")
        if self.family.divergence_name != "gaussian":
            self.expected_failed_checks = {
                "gradients_are_bounded": "closing a large gap can push a mean to its range's end"
            }

    def answer(self, mu):
        return int(np.argmax(self._members @ mu))

    def answers(self):
        return range(len(self.sets))

    def pieces(self, answer):
        # With `answers`, these labels promise that a piece holds every model of its rival.
        return [rival for rival in range(len(self.sets)) if rival != answer]

    def constraints(self, answer, piece, lam):
        return [(self._members[piece] - self._members[answer]) @ lam >= 0]

    def is_correct(self, answer, mu):
        totals = self._members @ mu
        return bool(totals[answer] == totals.max())

    def is_tolerant(self):
        return False

    def describe(self, answer, names):
        return f"set {answer} is best: {', '.join(names[arm] for arm in self.sets[answer])}"


def _as_sets(sets, n_arms):
    try:
        listed = [list(arms) for arms in sets]
    except TypeError:
        listed = []
    if len(listed) < 2:
        raise purex.InputError("sets must hold at least two lists of arms, such as [[0, 1], [2]].")
    for arms in listed:
        whole = all(isinstance(arm, numbers.Integral) and not isinstance(arm, bool) for arm in arms)
        if not whole or len(set(arms)) < len(arms) or not set(arms) <= set(range(n_arms)):
            raise purex.InputError(f"The set {arms} must list distinct arms, 0 to {n_arms - 1}.")
    ordered = [tuple(sorted(map(int, arms))) for arms in listed]
    if len(set(ordered)) < len(ordered):
        raise purex.InputError("Two of the sets are the same, so they always tie. Remove one.")
    return ordered
