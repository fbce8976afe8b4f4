"""The contract of a stopping rule."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from purex.arrays import Floats, brief
from purex.errors import InputError, SolverError, blaming

if TYPE_CHECKING:
    from purex.evidence.answer_test import Lane
    from purex.native.callbacks import Callback
    from purex.projection.projector import Projector


def _surprise(delta: float) -> float:
    return -math.log(delta)


@dataclass(frozen=True)
class CompiledStoppingRule:
    """A rule made ready for one structure: a piece passes above `level(δ) + overhead`."""

    price: Callback  # sets `lane.overhead`
    level: Callable[[float], float] = _surprise
    steady: bool = False  # the overhead never falls, and is the same for every piece
    threshold: Callable[[float], float] | None = None  # at another δ, if the overhead depends on δ


class StoppingRule:
    """Decides when the evidence against every piece is enough. Define `threshold`."""

    name = ""
    #: "proven" only if the error probability is at most δ under every sampling rule.
    guarantee = "heuristic"
    #: Whether to subtract the estimate's distance from the domain, which is noise, from the
    #: statistic. A proven threshold allows for that distance, and need not.
    subtracts_misfit = True
    #: Whether to test the structure's relaxation too, sharing δ between the two.
    uses_relaxation = False

    def threshold(self, counts: Floats, delta: float) -> float:
        """What the generalised log-likelihood ratio must exceed, at these counts of rewards."""
        raise NotImplementedError(f"{type(self).__name__} must define threshold(counts, delta).")

    def compile(self, projector: Projector, lane: Lane) -> CompiledStoppingRule:
        """Make the rule ready for a structure. Built-in rules override this with a kernel."""
        from purex.native.callbacks import bind_python

        self.require_known_variance(projector)
        counts = lane.estimate.tally.counts

        def threshold(delta: float) -> float:
            where = f"{type(self).__name__}.threshold"
            with blaming(where, InputError):
                value = self.threshold(counts.copy(), delta)
            if not (np.ndim(value) == 0 and hasattr(value, "__float__") and value > -math.inf):
                raise SolverError(f"{where} returned {brief(value)}. It must return a number.")
            return float(value)

        def price(_: int) -> None:
            lane.overhead = threshold(math.exp(-lane.level)) - lane.level

        return CompiledStoppingRule(bind_python(price), threshold=threshold)

    def require_known_variance(self, projector: Projector) -> None:
        if projector.structure.family.estimates_variance:
            raise InputError(
                f"The stopping rule {self.name or type(self).__name__!r} needs known variances. "
                "Use 'mixture', or state the variances."
            )

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
