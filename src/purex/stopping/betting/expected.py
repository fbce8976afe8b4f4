"""What betting is likely to make of given totals. It serves forecasts, and never a verdict.

A wealth grows as the piece's value does, less the cost of learning the gap. That is about the cost
of a mixture over the gap's size, under the prior that the forecasts use.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats
from purex.native.callbacks import Callback, bind, bind_python, call
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.projection.projector import Projector
from purex.projection.workspace import list_arms
from purex.stopping.base import (
    CompiledStoppingRule,
    Evidence,
    StoppingRule,
    set_overhead,
)
from purex.stopping.betting.gaps import typical_gap
from purex.stopping.betting.terms import required_terms

#: What cells pay for not knowing the leader, for each nat in the number of rivals. It is fitted to
#: simulated runs.
LEADER_COST = 0.6


class _Expectation(Struct):
    evidence: Evidence
    look_up: Callback  # Sets `overhead` for the leading answer.
    selection: int
    overhead: float
    precision: Floats  # All ones, since the divergence holds the scale.


@kernel
def _evaluate(expectation: _Expectation, piece: int) -> None:
    evidence, p = expectation.evidence, expectation.evidence.p
    if expectation.selection != evidence.selections:
        expectation.selection = evidence.selections
        call(expectation.look_up, 0)
    learning = 0.0
    if p.value > 0.0:
        list_arms(p)
        # The gap and the prior's typical gap are both in standard errors of the estimate.
        gap = math.sqrt(2.0 * p.value)
        typical = typical_gap(p, gap, expectation.precision)
        prior_density = typical / (typical + gap) ** 2
        learning = max(-math.log(prior_density * math.sqrt(2.0 * math.pi)), 0.0)
    set_overhead(evidence, expectation.overhead + learning)


class ExpectedBetting(StoppingRule):
    """Passes where betting is expected to, had the totals been gathered in blocks."""

    name = "betting"
    subtracts_misfit = False

    def compile(self, projector: Projector, evidence: Evidence) -> CompiledStoppingRule:
        terms = required_terms(projector)
        expectation = _Expectation(
            evidence=evidence, selection=-1, precision=np.ones(len(evidence.tally.counts))
        )

        def look_up(_: int) -> None:
            expectation.overhead = terms.overhead(projector.answer)
            if terms.has_cells:
                n_rivals = max(len(terms.answers or ()) - 1, 1)
                expectation.overhead += LEADER_COST * math.log(n_rivals)

        expectation.look_up = bind_python(look_up)
        return CompiledStoppingRule(bind(_evaluate, expectation))
