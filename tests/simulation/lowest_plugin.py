"""A plugin file with a compiled kernel, a lambda and a rule in plain Python."""

import numpy as np

import purex
from purex.compiled import ClosedForm, kernel, swap

SIGN = -1
score = lambda mu: SIGN * mu  # noqa: E731


@kernel
def undercut(p, piece):
    swap(p, p.rows[piece, 1], p.rows[piece, 0], 0.0)


class Lowest(purex.Structure):
    def answer(self, mu):
        return int(np.argmax(score(mu)))

    def pieces(self, answer):
        return [rival for rival in range(self.n_arms) if rival != answer]

    def constraints(self, answer, rival, lam):
        return [lam[rival] <= lam[answer]]

    def closed_form(self):
        return ClosedForm(project=undercut, rows=lambda a: [(a, k) for k in self.pieces(a)])


class Dice(purex.SamplingRule):
    def choose(self, now):
        return now.rng.integers(now.structure.n_arms)


@purex.hookimpl
def purex_structures():
    return {"lowest": Lowest}


@purex.hookimpl
def purex_sampling_rules():
    return {"dice": Dice}
