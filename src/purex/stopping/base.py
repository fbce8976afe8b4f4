"""The contract of a stopping rule."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from purex.actions import Actions, Observation
from purex.arrays import Floats, brief
from purex.errors import InputError, SolverError, blaming
from purex.estimation.base import Estimator
from purex.estimation.tally import Tally
from purex.native.callbacks import Callback, bind_python
from purex.native.kernels import inline
from purex.native.structs import Struct
from purex.projection.dependence import Dependence
from purex.projection.projector import Projector
from purex.projection.workspace import Projection
from purex.structure import Structure


class Evidence(Struct):
    """What a stopping rule sees, and where it replies. A piece passes if statistic > threshold."""

    tally: Tally
    estimator: Estimator
    observation: Observation  # The latest.
    p: Projection  # It holds the projection of the estimate on the piece, at the counts.
    actions: Actions
    dependence: Dependence
    level: float  # The part of every threshold that depends on δ.
    selections: int  # It counts the changes of the leading answer, over all runs.
    for_report: bool  # The reply will be reported, so it must be right even far from passing.

    statistic: float  # It starts as the projection's value, the generalised log-likelihood ratio.
    threshold: float
    # It starts as 1. The two numbers above are multiplied by it once the rule has replied.
    overlap: int


@inline
def divide_by_overlap(evidence: Evidence, overlap: int) -> None:
    """Count each reward as 1/overlap of one, as dependent rewards require."""
    evidence.statistic /= overlap
    evidence.overlap = overlap


@inline
def set_overhead(evidence: Evidence, overhead: float) -> None:
    """Reply that the statistic must exceed the level by this much."""
    evidence.threshold = evidence.level + overhead


def _log_inverse(delta: float) -> float:
    return -math.log(delta)


@dataclass(frozen=True)
class CompiledStoppingRule:
    """A rule made ready for one structure."""

    #: Takes a piece, and sets the threshold in the `Evidence`. It may replace the statistic too.
    evaluate: Callback
    #: The level for a δ.
    level: Callable[[float], float] = _log_inverse
    #: The whole threshold at another δ. It is needed only if the overhead depends on δ.
    threshold: Callable[[float], float] | None = None
    #: Whether the overhead is the same for every piece and never falls. Screening is then exact.
    overhead_is_monotone: bool = False
    #: False if the statistic can exceed the projection's value, which is all that screening bounds.
    screenable: bool = True
    #: With pieces on demand, the hardest piece stands for all the others, unless this is given. It
    #: returns a value above which any piece passes, and each piece under that is tested by itself.
    passing_value: Callable[[], float] | None = None

    #: For a rule that keeps state: called for every observation, in the order of the tickets, once
    #: it is in the tally. Such a rule cannot take totals.
    observe: Callback | None = None
    #: The arrays that hold that state. They are zeroed when a run starts, and copied to be read.
    state: tuple[np.ndarray[Any, Any], ...] = ()
    #: State that is too large to copy uses the next two instead. This one forgets it.
    restart: Callable[[], None] | None = None
    #: This gives an `evaluate` for a second test, which shares the state and observes nothing.
    evaluate_for: Callable[[Projector, Evidence], Callback] | None = None
    #: Whether `observe`, which is given the number of settled tickets, is called for failed ones
    #: too.
    sees_failures: bool = False
    #: If false, the tests run only when `observe` returns 1.
    tests_every_round: bool = True
    #: Any projectors of the rule's own.
    projectors: tuple[Projector, ...] = ()
    #: For a rule that picks the answer itself, where a tolerance allows several. Its verdict rests
    #: on no projection, so it is not audited.
    own_answer: Callable[[], Hashable] | None = None
    #: The answers that have been rejected for good, on the verdict's δ.
    rejected_answers: Callable[[], tuple[Hashable, ...]] = tuple


class StoppingRule:
    """Decides when the evidence against every piece is enough. Define `threshold`.

    Attributes
    ----------
    name : str
        The name that results report. Registering the rule sets it.
    guarantee : str
        "proven" only if the error probability is at most δ under every sampling rule, and
        otherwise "heuristic".
    subtracts_misfit : bool
        Whether the estimate's distance from the domain, which is noise, is taken off the
        statistic. A proven threshold allows for that distance, and need not.
    uses_relaxation : bool
        Whether the structure's relaxation is tested too, with δ shared between the two.

    Examples
    --------
    >>> import math
    >>> import purex
    >>> class Cautious(purex.StoppingRule):
    ...     def threshold(self, counts, delta):
    ...         return math.log(counts.sum() ** 2 / delta)
    >>> purex.simulate(purex.BestArm(2), [0, 1], runs=3, seed=0, stopping=Cautious()).errors
    0
    """

    name = ""
    guarantee = "heuristic"
    subtracts_misfit = True
    uses_relaxation = False
    # Internal: whether the rule is valid only under a sampling rule that `plans_blocks`.
    needs_blocks = False
    # Internal: the sampling rule to use if none is named. None means the usual default.
    default_sampling: str | None = None
    # Internal: whether the rule drops arms for good. It then needs its `default_sampling`, which
    # must see the outcomes in the same order.
    eliminates = False
    # Internal: sentences that the rule adds to a result's assumptions.
    caveats: tuple[str, ...] = ()

    def threshold(self, counts: Floats, delta: float) -> float:
        """What the generalised log-likelihood ratio must exceed.

        Parameters
        ----------
        counts
            The number of rewards of each arm.
        delta
            The largest acceptable probability of a wrong answer.

        Returns
        -------
        float
            The paper's β(t, δ).
        """
        raise NotImplementedError(f"{type(self).__name__} must define threshold(counts, delta).")

    def compile(self, projector: Projector, evidence: Evidence) -> CompiledStoppingRule:
        """Make the rule ready for a structure. It is internal: built-in rules override it."""
        self.require_known_variance(projector)
        where = f"{type(self).__name__}.threshold"

        def threshold(delta: float) -> float:
            with blaming(where, InputError):
                value = self.threshold(evidence.tally.counts.copy(), delta)
            if not (np.ndim(value) == 0 and hasattr(value, "__float__") and value > -math.inf):
                raise SolverError(f"{where} returned {brief(value)}. It must return a number.")
            return float(value)

        def evaluate(piece: int) -> None:
            evidence.threshold = threshold(math.exp(-evidence.level))

        return CompiledStoppingRule(bind_python(evaluate), threshold=threshold)

    def serves_best(self, structure: Structure, projector: str) -> bool:
        """Whether the rule is to be preferred to "mixture" where none is named. It is internal."""
        return False

    def for_forecasts(self) -> StoppingRule:
        """A rule that takes totals, and passes where this one is expected to. It is internal."""
        return self

    def pair_rules(self, structure: Structure) -> list[tuple[type[StoppingRule], float]]:
        """Rules whose tests of two arms err only if this one can, with their shares of its δ.

        It is internal. See docs/guarantee.md, "Contenders and the smallest epsilon".
        """
        return []

    def require_known_variance(self, projector: Projector) -> None:
        """Refuse a family whose variances are estimated. It is internal."""
        if projector.structure.family.estimates_variance:
            raise InputError(
                f"The stopping rule {self.name or type(self).__name__!r} needs known variances. "
                "Use 'mixture', or state the variances."
            )

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
