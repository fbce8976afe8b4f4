"""What some rules need of a problem, and how they say so."""

from __future__ import annotations

from typing import TYPE_CHECKING

from purex.arrays import Floats, Matrix
from purex.errors import InputError
from purex.evidence.monitor import Monitor
from purex.families.distributions import distribution_of
from purex.projection.projector import Projector
from purex.sampling.base import SamplingRule
from purex.structure import Structure, shortcut_applies

if TYPE_CHECKING:
    from purex.bound import Optimum

# A rule only steers by T* and the optimal allocation, so this relative gap in them is enough.
_OPTIMUM_TOLERANCE = 1e-3


def contest_of(structure: Structure) -> tuple[int, Matrix | None] | None:
    """What `Structure.contest` declares, unless a subclass has since changed the problem."""
    return structure.contest() if shortcut_applies(structure, "contest") else None


def best_arm_sign(structure: Structure) -> int:
    """For plain best arm with no features, 1 if larger is better and −1 if smaller; otherwise 0."""
    contest = contest_of(structure)
    return contest[0] if contest is not None and structure.features is None else 0


def unsupported(rule: SamplingRule, need: str, advice: str) -> InputError:
    """The error for a problem that a rule cannot take: what it needs, and what to do instead."""
    return InputError(f"The sampling rule {rule.name!r} needs {need}. {advice}")


def require_features(
    rule: SamplingRule,
    structure: Structure,
    advice: str = "'game' is the same idea for any structure.",
) -> None:
    """Refuse a structure that is not a linear model with Gaussian rewards."""
    if structure.features is None:
        need = f"a linear model, and {type(structure).__name__} has no features"
        raise unsupported(rule, need, advice)
    if not distribution_of(structure.family).is_quadratic:
        raise unsupported(rule, "Gaussian rewards, whose means are linear in θ", advice)


def true_optimum(
    rule: SamplingRule, monitor: Monitor, truth: Floats | None, advice: str
) -> Optimum:
    """T* and the optimal allocation, which only a simulation can know."""
    if truth is None:
        raise unsupported(rule, "the true means, which only a simulation has", advice)
    # This is imported here so that other rules do not wait for the linear programming solver.
    from purex.bound import optimum_of

    projector = Projector(monitor.structure, monitor.projector.method)
    return optimum_of(projector, truth, tolerance=_OPTIMUM_TOLERANCE, actions=monitor.actions)
