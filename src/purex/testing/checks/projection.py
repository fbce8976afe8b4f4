"""Proposition 1: that each projection is the closest point, and its value a smooth minimum."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from purex.arrays import Floats
from purex.errors import SolverError
from purex.projection.projector import Projected
from purex.structure import link_of
from purex.testing.findings import NotApplicable, Violation
from purex.testing.geometry import INSIDE
from purex.testing.subject import Question, Route, Subject

# The cost between two points is quadratic in their distance, so it is held to this fraction of the
# tolerance for a value.
_POINT_TOLERANCE = 1e-2
# Plain cvxpy places its point only to within this fraction of the value.
_CVXPY_TOLERANCE = 1e-5
# Finite differences change one weight by this fraction, for each of this many telling arms. They
# keep enough digits only if the value is this many times what is negligible.
_DIFFERENCE_STEP = 0.01
_DIFFERENCED_ARMS = 3
_MIN_VALUE_TO_DIFFERENCE = 1e6
# Homogeneity is tested at these multiples of the weights.
_WEIGHT_FACTORS = (1e-3, 1e5)
# Beyond these log odds, a mean is so near an end of its range that it has lost too many digits.
_LOG_ODDS_THAT_MEANS_HOLD = 14.0


def cost(subject: Subject, weights: Floats, mu: Floats, lam: Floats) -> float:
    """Σ weights·d(mu, lam), computed from the two models alone."""
    structure = subject.structure
    divergence = structure.family.divergence(structure.arm_means(mu), structure.arm_means(lam))
    if structure.features is not None and link_of(structure):
        first, second = structure.features @ mu, structure.features @ lam
        is_rounded = np.maximum(np.abs(first), np.abs(second)) > _LOG_ODDS_THAT_MEANS_HOLD
        divergence = np.where(is_rounded, _between_log_odds(first, second), divergence)
    return float(weights @ divergence)


def _between_log_odds(first: Floats, second: Floats) -> Floats:
    """The Bernoulli divergence between the chances that have these log odds."""
    # Each row is the logarithm of the chance of one outcome.
    own, other = (-np.logaddexp(0.0, np.array([-odds, odds])) for odds in (first, second))
    return np.asarray((np.exp(own) * (own - other)).sum(axis=0))


def _each(
    subject: Subject,
    routes: dict[str, Route],
    holds: Callable[[str, Route, Question], bool],
    *,
    examples: int,
    pieces: int,
) -> str:
    """Try a property of projections by each of these routes."""
    if not routes:
        raise NotApplicable("there is neither project nor closed_form")

    def all_routes(question: Question) -> bool:
        applied = [holds(name, route, question) for name, route in routes.items()]
        return any(applied)

    return subject.ask(all_routes, examples=examples, pieces=pieces)


def projection_is_feasible(subject: Subject) -> str:
    """Proposition 1: a closed form's point lies in the piece, and in the domain."""
    geometry = subject.geometry

    def holds(name: str, route: Route, question: Question) -> bool:
        found = route(question)
        best = subject.by_constraints(question)
        if found.point is None:
            return False
        if _same_point(subject, question, found, best):
            return True
        back = geometry.project(question.answer, question.piece, question.weights, found.point)
        allowed = _POINT_TOLERANCE * subject.tolerance(question) * found.value
        if back.value > allowed + subject.negligible(question):
            forgot = geometry.apart(found.point, geometry.fit(found.point)) > INSIDE
            raise Violation(
                f"{name} gave a point outside the {'domain' if forgot else 'piece'}.",
                "it forgets the domain."
                if forgot
                else "a wrong sign, or a constraint that the closed form leaves out.",
                **vars(question),
                returned=found.point,
                closest=best.point,
            )
        return True

    return _each(subject, subject.shortcuts, holds, examples=60, pieces=6)


def projection_is_optimal(subject: Subject) -> str:
    """Proposition 1: no point of the piece is closer than a closed form's."""

    def holds(name: str, route: Route, question: Question) -> bool:
        found = route(question)
        best = subject.by_constraints(question)
        slack = 1 + subject.tolerance(question)
        if found.value > best.value * slack + subject.negligible(question):
            cause = "an inexact formula, or one that ignores the weights or unequal variances."
            if best.value == 0:
                cause = "it moves means that are already in the piece. Return them as they are."
            elif found.point is None:
                cause = "it takes the piece for empty."
            raise Violation(
                f"{name} gave the value {found.value:.8g}, but the constraints allow "
                f"{best.value:.8g}. The evidence would be overstated.",
                cause,
                **vars(question),
                returned=found.point,
                closest=best.point,
            )
        if found.point is not None:
            actual = cost(subject, question.weights, question.mu, found.point)
            if not _close(subject, question, found.value, actual):
                raise Violation(
                    f"{name} gave the value {found.value:.8g} for a point at {actual:.8g}.",
                    "it sets p.value itself, or moves an arm twice.",
                    **vars(question),
                    returned=found.point,
                )
        return best.point is not None

    return _each(subject, subject.shortcuts, holds, examples=60, pieces=6)


def projection_matches_cvxpy(subject: Subject) -> str:
    """Proposition 1: the closest point is unique, so plain cvxpy finds the same one."""

    def holds(name: str, route: Route, question: Question) -> bool:
        found = route(question)
        try:
            plain = subject.geometry.project(**vars(question), method="cvxpy")
        except SolverError:
            # The yardstick's failure says nothing of the structure.
            return False
        if not _same_point(subject, question, found, plain, _CVXPY_TOLERANCE):
            raise Violation(
                f"The point from {name} has the value {found.value:.8g}, and cvxpy's, which is "
                f"elsewhere, has {plain.value:.8g}.",
                "badly scaled constraints, or a fault in purex."
                if name == "constraints"
                else "the closed form and the constraints describe different sets.",
                **vars(question),
                returned=found.point,
                closest=plain.point,
            )
        return plain.point is not None

    return _each(subject, subject.routes, holds, examples=15, pieces=2)


def gradient_matches_differences(subject: Subject) -> str:
    """Proposition 1: the value's gradient in the weights is each arm's divergence."""

    def holds(name: str, route: Route, question: Question) -> bool:
        found = route(question)
        weights = question.weights
        if not subject.negligible(question) * _MIN_VALUE_TO_DIFFERENCE < found.value < math.inf:
            return False
        for arm in np.argsort(-weights * found.gradient)[:_DIFFERENCED_ARMS].tolist():
            step = _DIFFERENCE_STEP * weights * (np.arange(len(weights)) == arm)
            rise = route(question.at(weights + step)).value - found.value
            fall = found.value - route(question.at(weights - step)).value
            # A concave function's slope lies between its two one-sided differences.
            predicted = step @ found.gradient
            slack = subject.tolerance(question) * found.value
            if not rise - slack <= predicted <= fall + slack:
                raise Violation(
                    f"By {name}, arm {arm} has the gradient {found.gradient[arm]:.6g}; finite "
                    f"differences give {rise / step[arm]:.6g} and {fall / step[arm]:.6g}.",
                    "the point is not the minimiser, so the envelope theorem fails.",
                    **vars(question),
                )
        return True

    return _each(subject, subject.routes, holds, examples=25, pieces=2)


def value_is_concave(subject: Subject) -> str:
    """Proposition 1: the value of a piece is concave in the weights."""

    def holds(name: str, route: Route, question: Question) -> bool:
        other = np.roll(question.weights, 1) * np.linspace(0.5, 2, len(question.weights))
        ends = (route(question).value + route(question.at(other)).value) / 2
        middle = route(question.at((question.weights + other) / 2)).value
        if middle < ends and not _close(subject, question, middle, ends):
            raise Violation(
                f"By {name}, the value halfway between two allocations is {middle:.8g}, below "
                f"their average of {ends:.8g}.",
                "the point is not the minimiser at one of them.",
                **vars(question),
                other_weights=other,
            )
        return 0 < middle < math.inf

    return _each(subject, subject.routes, holds, examples=25, pieces=3)


def value_is_homogeneous(subject: Subject) -> str:
    """Proposition 1: the value scales with the weights, so counts may stand for shares."""

    def holds(name: str, route: Route, question: Question) -> bool:
        value = route(question).value
        for factor in _WEIGHT_FACTORS:
            scaled = route(question.at(factor * question.weights)).value / factor
            if not _close(subject, question, value, scaled):
                raise Violation(
                    f"By {name}, the value is {value:.8g}, but {scaled:.8g} times {factor:g} at "
                    f"{factor:g} times the weights.",
                    "it assumes that the weights sum to one, or has an absolute tolerance.",
                    **vars(question),
                )
        return 0 < value < math.inf

    return _each(subject, subject.routes, holds, examples=20, pieces=3)


def _close(subject: Subject, question: Question, first: float, second: float) -> bool:
    relative = subject.tolerance(question)
    floor = subject.negligible(question)
    return math.isclose(first, second, rel_tol=relative, abs_tol=floor)


def _same_point(
    subject: Subject, question: Question, first: Projected, second: Projected, least: float = 0.0
) -> bool:
    """Whether two points differ by little beside their distance from the means."""
    if first.point is None or second.point is None:
        return first.point is second.point
    weights = question.weights
    middle = (first.point + second.point) / 2
    gap = cost(subject, weights, first.point, middle) + cost(subject, weights, second.point, middle)
    relative = max(least, _POINT_TOLERANCE * subject.tolerance(question))
    return gap <= relative * second.value + subject.negligible(question)
