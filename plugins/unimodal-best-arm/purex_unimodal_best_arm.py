"""The peak of unimodal means, with its projection in closed form: in Python, and compiled."""

import numpy as np

import purex
from purex.compiled import ClosedForm, Comparisons, kernel, swap


class PlainUnimodalBestArm(purex.Structure):
    """The best arm, given that the means rise to it and then fall."""

    def __init__(self, n_arms, family=None):
        super().__init__(n_arms, family)
        if self.n_arms < 2:
            raise purex.InputError("A peak needs at least 2 arms.")

    def answer(self, mu):
        return int(np.argmax(mu))

    def pieces(self, answer):
        # If the peak is elsewhere, the neighbour on its side is at least as high.
        return [arm for arm in (answer - 1, answer + 1) if 0 <= arm < self.n_arms]

    def constraints(self, answer, piece, lam):
        return [lam[piece] >= lam[answer]]

    def is_model(self, mu):
        # Unimodal means are not a convex set, so `domain` cannot say this.
        steps, peak = np.diff(mu), np.argmax(mu)
        return bool((steps[:peak] >= 0).all() and (steps[peak:] <= 0).all())

    def is_correct(self, answer, mu):
        return bool(mu[answer] == np.max(mu))

    def describe(self, answer, names):
        return f"{names[answer]} is the peak"

    def project(self, answer, piece, weights, mu):
        lam, pair = np.array(mu, dtype=float), [answer, piece]
        if lam[piece] < lam[answer]:
            pull = (weights * self.family.scales(self.n_arms))[pair]
            lam[pair] = np.average(lam[pair], weights=pull if pull.any() else None)
        return lam


@kernel
def _pool(p, piece):
    swap(p, p.rows[piece, 0], p.rows[piece, 1], 0.0)


class UnimodalBestArm(PlainUnimodalBestArm):
    """The best arm, given that the means rise to it and then fall."""

    def closed_form(self):
        return ClosedForm(
            project=_pool,
            rows=lambda answer: [(answer, neighbour) for neighbour in self.pieces(answer)],
            # Each wrong arm is refuted by its neighbour toward the true peak.
            comparisons=Comparisons(count=self.n_arms - 1, arms=2),
        )


@purex.hookimpl
def purex_structures():
    return {"unimodal-best-arm": UnimodalBestArm}
