"""That `declared_podium` keeps the promise by which a verdict also settles the contenders."""

from __future__ import annotations

import numpy as np

from purex.arrays import Floats, brief
from purex.evidence.podium import indices_in, podium_of
from purex.testing.findings import NotApplicable, Violation
from purex.testing.subject import Subject

# A loss may exceed epsilon by this fraction of the means' size, for rounding.
_ROUNDING = 1e-9


def podium_matches_answers(subject: Subject) -> str:
    """An answer that is right has the m arms of declared_podium, to within its epsilon."""
    structure, space = subject.structure, subject.space
    podium = podium_of(structure)
    if podium is None:
        raise NotApplicable("there is no declared_podium")

    def holds(mu: Floats, other: Floats) -> bool:
        scores = podium.sign * np.asarray(structure.arm_means(mu))
        for answer in (space.answer(mu), *space.candidates(mu), space.answer(other)):
            members = indices_in(answer, structure.n_arms)
            if members is None or len(set(members)) != podium.size:
                raise Violation(
                    f"The answer {brief(answer)} is not the indices of {podium.size} of the arms.",
                    "a podium is declared for a question that is not about the highest means.",
                    mu=mu,
                )
            loss = np.delete(scores, members).max() - scores[members].min()
            is_beaten = loss > podium.epsilon + _ROUNDING * np.abs(scores).max()
            if is_beaten and space.is_correct(answer, mu):
                raise Violation(
                    f"The answer {brief(answer)} is right, but another arm beats it by {loss:.6g}.",
                    "declared_podium has the wrong sign, or an epsilon that is too small.",
                    answer=answer,
                    mu=mu,
                )
        return True

    return subject.search(holds, subject.models, subject.models, examples=40, wanted="a model")
