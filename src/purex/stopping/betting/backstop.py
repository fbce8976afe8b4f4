"""The mixture that is tested beside the bets, with a small share of δ.

Bets make nothing of the first block, nor of a block that leaves out an arm of the piece. So a piece
may also pass on the totals alone. That ends a very easy problem early, and it clears the far pieces
of a structure that gives them on demand, which could not all have accounts.
"""

from __future__ import annotations

import math

from purex.native.callbacks import Callback, call, call_from_python
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.projection.catalogue import Catalogue
from purex.projection.projector import Projector
from purex.stopping.base import CompiledStoppingRule, Evidence
from purex.stopping.mixture import Mixture

#: Each mixture has this share of δ, and the bets have the rest.
SHARE = 0.08
#: With listed pieces the mixture is only for large gaps, so its prior has this median tilt.
LARGE_TILT = 3.0
# A value of this many nats is taken for one that no piece reaches.
_OUT_OF_REACH = 1e15
_BISECTIONS = 12


class Backstop(Struct):
    evidence: Evidence
    # Each of these is a mixture's `evaluate`. With pieces on demand, the first has one threshold
    # for all the pieces.
    first: Callback
    second: Callback
    n_mixtures: int


class BackstopAlone(Mixture):
    """The first mixture of the backstop, as a rule of its own."""

    def compile(self, projector: Projector, evidence: Evidence) -> CompiledStoppingRule:
        return CompiledStoppingRule(new_backstop(projector, evidence).first)


def share_of_bets(projector: Catalogue) -> float:
    """The share of δ that the mixtures of `new_backstop` leave."""
    has_two = projector.on_demand and projector.structure.features is None
    return 1.0 - SHARE * (2 if has_two else 1)


def new_backstop(projector: Projector, evidence: Evidence) -> Backstop:
    # These are imported here so that a run loads only the construction that it uses.
    if evidence.estimator.pools_arms and not projector.on_demand:
        from purex.stopping.mixture import linear

        mixtures = [linear.compile_rule(projector, evidence)]
    elif projector.on_demand:
        from purex.stopping.mixture import all_arms, tilts

        mixtures = [all_arms.compile_rule(projector, evidence)]
        if not evidence.estimator.pools_arms:
            mixtures.append(tilts.compile_rule(projector, evidence))
    else:
        from purex.stopping.mixture import tilts

        mixtures = [tilts.compile_rule(projector, evidence, LARGE_TILT)]
    return Backstop(
        evidence=evidence,
        first=mixtures[0].evaluate,
        second=mixtures[-1].evaluate,
        n_mixtures=len(mixtures),
    )


@kernel
def level_reached(backstop: Backstop, piece: int) -> float:
    """The highest level, log(1/δ), at which the piece in the evidence passes on the totals.

    It is −∞ if the piece's value is too low to be of interest.
    """
    evidence = backstop.evidence
    value = evidence.statistic
    reached = -math.inf
    if value > evidence.level:
        for mixture in range(backstop.n_mixtures):
            evidence.statistic = value
            call(backstop.second if mixture else backstop.first, piece)
            at_share = evidence.level + evidence.statistic - evidence.threshold + math.log(SHARE)
            if at_share > reached:  # That is false for a NaN.
                reached = at_share
    evidence.overlap = 1
    return reached


def passing_value(backstop: Backstop, projector: Projector) -> float:
    """With pieces on demand, a value above which any piece passes on the totals."""
    evidence = backstop.evidence

    def passes(value: float) -> bool:
        evidence.statistic = evidence.p.value = value
        projector.run(call_from_python, backstop.first, 0)
        return evidence.statistic - evidence.threshold > -math.log(SHARE)

    enough = evidence.level + 1.0
    while not passes(enough):
        enough *= 2.0
        if enough > _OUT_OF_REACH:
            return math.inf
    too_little = enough / 2.0
    for _ in range(_BISECTIONS):
        middle = 0.5 * (too_little + enough)
        too_little, enough = (too_little, middle) if passes(middle) else (middle, enough)
    return enough
