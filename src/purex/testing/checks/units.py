"""That the unit of the rewards, their zero and the order of the arms leave each value alone.

A structure does not say how its own arguments would change with the unit, so it cannot be built
again in another. Two things can be tested all the same. Its constraints can be posed in another
unit and solved there. And where the constraints show that stretching or shifting the means maps a
piece onto itself, the structure's shortcuts must follow.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from purex.arrays import Floats, Ints
from purex.errors import SolverError
from purex.families.distributions.mixed import MIXED
from purex.projection.constraints.canonical import canonicalise
from purex.structure import link_of
from purex.testing.checks.promises import MAX_YIELDED
from purex.testing.findings import NotApplicable, Violation
from purex.testing.geometry import Geometry
from purex.testing.reposed import DEGREE_OF_DIVERGENCE, Reposed
from purex.testing.subject import Question, Subject

_FACTORS = (1e-6, 1e9, 1e3)
# The means are shifted by this many changes that one reward might reveal. A divergence on an
# interval is sensitive near the ends, so there a shift must leave more digits.
_OFFSETS = {"gaussian": 1e6, "bernoulli": 1e3}
# Values agree if they differ by this many times the tolerance for one solution of the constraints.
_TOLERANCE_MARGIN = 10.0
# A shortcut may lose this fraction of the largest mean to rounding.
_ROUNDING = 1e-14
# A symmetry must satisfy each constraint to within this fraction of the size of its terms.
_EXACT = 1e-14


def units_do_not_matter(subject: Subject) -> str:
    """Each value is the same with the constraints posed in another unit, or from another zero."""
    geometry = subject.geometry
    offset = _OFFSETS.get(geometry.kind, 0.0) * float(geometry.unit.min())
    order = np.arange(subject.structure.n_arms)
    small, large, moderate = _FACTORS
    twins = [
        _Twin(subject, small, 0.0, order),
        _Twin(subject, large, 0.0, order),
        _Twin(subject, moderate, offset, order),
    ]
    return _compare(subject, twins)


def arm_order_does_not_matter(subject: Subject) -> str:
    """Each value is the same with the constraints posed for the arms in another order."""
    arms = np.arange(subject.structure.n_arms)
    if len(arms) == 1:
        raise NotApplicable("there is only one arm")
    # A random cycle through all the arms leaves none in its place.
    cycle = np.random.default_rng(subject.seed).permutation(arms)
    order = np.roll(cycle, 1)[np.argsort(cycle)]
    return _compare(subject, [_Twin(subject, 1.0, 0.0, order)])


class _Twin:
    """Solves the constraints of a structure after they are posed another way."""

    def __init__(self, subject: Subject, factor: float, offset: float, order: Ints) -> None:
        self._order = order
        self._structure = Reposed(subject.structure, factor, offset, order)
        self._geometry = Geometry(self._structure)
        self.description = f"for the means {factor:g}·(mu + {offset:g})"
        if (np.diff(order) < 0).any():
            self.description = f"with the arms in the order {order.tolist()}"

    def value(self, question: Question) -> float:
        weights = question.weights[self._order]
        mu = self._structure.convert(question.mu)
        return self._geometry.project(question.answer, question.piece, weights, mu).value


def _compare(subject: Subject, twins: list[_Twin]) -> str:
    posed = 0
    refused = 0

    def require_agreement(twin: _Twin, question: Question, values: dict[str, float]) -> None:
        nonlocal posed, refused
        posed += 1
        try:
            other = twin.value(question)
        except SolverError:
            # A refusal gives no wrong answer, and this is not the form that the author runs.
            refused += 1
            return
        for name, value in values.items():
            if not _close(subject, question, value, other):
                raise Violation(
                    f"By {name} the value is {value:.8g}, but the constraints give {other:.8g} "
                    f"when they are posed {twin.description}.",
                    "badly scaled constraints, or a fault in purex."
                    if _close(subject, question, value, subject.by_constraints(question).value)
                    else f"{name} assumes a unit or an order that the constraints do not.",
                    **vars(question),
                )

    def holds(question: Question) -> bool:
        values = {name: route(question).value for name, route in subject.routes.items()}
        for twin in twins:
            require_agreement(twin, question, values)
        return True

    tried = subject.ask(holds, examples=10, points=subject.fits, pieces=2)
    if refused == posed:
        raise NotApplicable("the solver refused the constraints in every other form")
    return f"{tried}; the solver refused {refused} of {posed} projections" if refused else tried


def _close(subject: Subject, question: Question, first: float, second: float) -> bool:
    relative = _TOLERANCE_MARGIN * subject.tolerance(question)
    floor = _TOLERANCE_MARGIN**2 * subject.negligible(question)
    return math.isclose(first, second, rel_tol=relative, abs_tol=floor)


@dataclass(frozen=True)
class _Symmetry:
    """The map mu → apex + factor·(mu − apex) + offset, which takes some piece onto itself."""

    apex: Floats
    factor: float
    offset: float

    def apply(self, mu: Floats) -> Floats:
        return self.apex + self.factor * (mu - self.apex) + self.offset

    def __str__(self) -> str:
        if self.offset:
            return f"Adding {self.offset:g} to the means"
        about = f" about {self.apex.round(12).tolist()}" if self.apex.any() else ""
        return f"Multiplying the means by {self.factor:g}{about}"


def shortcuts_ignore_units(subject: Subject) -> str:
    """Where stretching or shifting the means keeps a piece, the structure's shortcuts follow."""
    if not subject.shortcuts and not subject.geometry.on_demand:
        raise NotApplicable("there is no project, closed_form or pieces_within")
    if subject.geometry.kind == "bernoulli":
        raise NotApplicable("the range of the rewards fixes their unit")
    if link_of(subject.structure):
        raise NotApplicable("the link fixes the unit of the log odds")
    if subject.geometry.kind == MIXED:
        raise NotApplicable("arms of different families do not share a unit")
    compared = 0

    @functools.cache
    def symmetries(answer: Any, piece: Hashable) -> list[_Symmetry]:
        return list(_symmetries(subject, answer, piece))

    def holds(question: Question) -> bool:
        nonlocal compared
        for symmetry in symmetries(question.answer, question.piece):
            _require_invariance(subject, question, symmetry)
            compared += 1
        return True

    tried = subject.ask(holds, examples=20, points=subject.fits, pieces=2)
    if compared == 0:
        raise NotApplicable("the constraints fix the unit and the zero of the means")
    return tried


def _symmetries(subject: Subject, answer: Any, piece: Hashable) -> Iterator[_Symmetry]:
    """The stretches and shifts that provably map a piece, cut with the domain, onto itself.

    The set is {λ: b − Aλ − Bv lies in a cone, for some v}. If b = Aλ₀ + Bv₀, it is itself a cone
    with the apex λ₀. If A·1 = Bv₁, it holds every shift of its points.
    """
    geometry = subject.geometry
    size = subject.structure.dimension
    lam = cp.Variable(size)
    constraints = geometry.constraints(answer, piece, lam) + geometry.domain(lam)
    if not constraints:
        return
    form = canonicalise(constraints, lam, "A piece")
    origin = np.zeros(size)
    is_gaussian = geometry.kind == "gaussian"
    apex = None
    if _solve_exactly(form.on_extra, form.bound) is not None:
        apex = origin
    elif is_gaussian:
        # Other divergences scale only about zero.
        apex = _solve_exactly(sparse.hstack([form.on_lam, form.on_extra]), form.bound)
    if apex is not None:
        yield from (_Symmetry(apex[:size], factor, 0.0) for factor in _FACTORS)
    drift = form.on_lam @ np.ones(size)
    drift[np.abs(drift) <= _EXACT * (abs(form.on_lam) @ np.ones(size))] = 0.0
    if is_gaussian and _solve_exactly(form.on_extra, drift) is not None:
        yield _Symmetry(origin, 1.0, _OFFSETS["gaussian"] * float(geometry.unit.min()))


def _solve_exactly(matrix: Any, target: Floats) -> Floats | None:
    """A solution of matrix·x = target, or None if there is none."""
    if not target.any():
        return np.zeros(matrix.shape[1])
    if matrix.shape[1] == 0 or not np.isfinite(target).all():
        return None
    dense = matrix.toarray()
    solution = np.linalg.lstsq(dense, target, rcond=None)[0]
    allowed = _EXACT * (np.abs(dense) @ np.abs(solution) + np.abs(target))
    return solution if (np.abs(dense @ solution - target) <= allowed).all() else None


def _require_invariance(subject: Subject, question: Question, symmetry: _Symmetry) -> None:
    geometry = subject.geometry
    moved = replace(question, mu=symmetry.apply(question.mu))
    growth = symmetry.factor ** DEGREE_OF_DIVERGENCE[geometry.kind]
    # The map itself rounds the means, and a piece is known only as well as its apex.
    blur = _ROUNDING * np.abs([*moved.mu, *symmetry.apex]).max() / symmetry.factor
    blur /= geometry.length(question.mu).min()
    cause = "an absolute tolerance, a fixed search range, or a formula that cancels large terms."

    def allowance(value: float) -> float:
        rounding = 2 * blur * math.sqrt(value * question.weights.sum())
        rounding += blur**2 * question.weights.sum()
        relative = _TOLERANCE_MARGIN**2 * subject.tolerance(question) * value
        return float(relative + rounding + subject.negligible(question))

    for name, route in subject.shortcuts.items():
        value = route(question).value
        found = route(moved).value / growth
        if found != value and not abs(found - value) <= allowance(min(found, value)):
            raise Violation(
                f"{symmetry} keeps this piece, so its value should go from {value:.8g} to "
                f"{value * growth:.8g}. By {name} it goes to {found * growth:.8g}.",
                cause,
                **vars(question),
                moved=moved.mu,
            )
    if not geometry.on_demand:
        return
    value = subject.by_constraints(question).value
    if value == math.inf:
        return
    limit = growth * (value + _TOLERANCE_MARGIN * allowance(value))
    weights = question.weights.copy()
    within = subject.structure.pieces_within(question.answer, weights, moved.mu.copy(), limit)
    given = list(itertools.islice(within, MAX_YIELDED))
    if question.piece not in given and len(given) < MAX_YIELDED:
        raise Violation(
            f"{symmetry} keeps this piece, and gives it the value {value * growth:.8g}. Yet "
            "pieces_within does not yield it there.",
            cause,
            **vars(question),
            moved=moved.mu,
            limit=limit,
        )
