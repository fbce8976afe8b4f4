"""The default stopping rule: mixture martingales. docs/guarantee.md has the proofs."""

from __future__ import annotations

from purex.evidence.lane import Lane
from purex.projection.projector import Projector
from purex.stopping.base import Criterion, StoppingRule


class Mixture(StoppingRule):
    """A proven threshold in which each piece pays only for the arms that it moves."""

    name, guarantee, subtracts_misfit, uses_relaxation = "mixture", "proven", False, True

    def compile(self, projector: Projector, lane: Lane) -> Criterion:
        # Imported here so that a run compiles and loads only the construction that it uses.
        if projector.structure.family.estimates_variance:
            from purex.stopping.student import criterion
        elif projector.on_demand:
            from purex.stopping.all_arms import criterion
        elif projector.structure.features is not None:
            from purex.stopping.linear import criterion
        else:
            from purex.stopping.tilts import criterion
        return criterion(projector, lane)
