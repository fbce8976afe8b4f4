"""The stopping rule for any sampling: mixture martingales. docs/guarantee.md has the proofs."""

from __future__ import annotations

from purex.projection.projector import Projector
from purex.stopping.base import CompiledStoppingRule, Evidence, StoppingRule
from purex.structure import Structure, link_of


class Mixture(StoppingRule):
    """A proven threshold in which each piece pays only for the arms that it moves."""

    name = "mixture"
    guarantee = "proven"
    subtracts_misfit = False
    uses_relaxation = True
    #: Whether the variances of bounded rewards count, and not only their range. See spread.py.
    follows_spread = False

    def pair_rules(self, structure: Structure) -> list[tuple[type[StoppingRule], float]]:
        return [(type(self), 1.0)]

    def compile(self, projector: Projector, evidence: Evidence) -> CompiledStoppingRule:
        # These are imported here so that a run loads only the construction that it uses.
        if projector.structure.family.estimates_variance:
            from purex.stopping.mixture.student import compile_rule
        elif link_of(projector.structure):
            from purex.stopping.mixture.logistic import compile_rule
        elif projector.on_demand:
            from purex.stopping.mixture.all_arms import compile_rule
        elif evidence.estimator.pools_arms:
            from purex.stopping.mixture.linear import compile_rule
        else:
            from purex.stopping.mixture.tilts import compile_rule
        return compile_rule(projector, evidence)
