"""The default stopping rule: mixture martingales. docs/guarantee.md has the proofs."""

from __future__ import annotations

from purex.evidence.answer_test import Lane
from purex.projection.projector import Projector
from purex.stopping.base import CompiledStoppingRule, StoppingRule


class Mixture(StoppingRule):
    """A proven threshold in which each piece pays only for the arms that it moves."""

    name, guarantee, subtracts_misfit, uses_relaxation = "mixture", "proven", False, True

    def compile(self, projector: Projector, lane: Lane) -> CompiledStoppingRule:
        # Imported here so that a run compiles and loads only the construction that it uses.
        if projector.structure.family.estimates_variance:
            from purex.stopping.mixture.student import criterion
        elif projector.on_demand:
            from purex.stopping.mixture.all_arms import criterion
        elif projector.structure.features is not None:
            from purex.stopping.mixture.linear import criterion
        else:
            from purex.stopping.mixture.tilts import criterion
        return criterion(projector, lane)
