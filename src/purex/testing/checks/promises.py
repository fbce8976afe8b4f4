"""That the optional hooks keep the promises on which the engine takes shortcuts."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable
from typing import Any

import cvxpy as cp
import numpy as np
from hypothesis import strategies as st
from scipy import optimize

from purex.arrays import Floats
from purex.families.distributions import distribution_of
from purex.projection.closed_form import ClosedForm
from purex.projection.constraints.canonical import canonicalise
from purex.projection.constraints.elimination import to_rows
from purex.projection.constraints.rows import Rows
from purex.structure import shortcut_applies
from purex.testing.findings import NotApplicable, Violation
from purex.testing.geometry import INSIDE
from purex.testing.subject import Question, Subject, choices, totals

#: No more than this many pieces are read from one call of `pieces_within`.
MAX_YIELDED = 20_000
# Rows are out of order if their values differ from the pieces' by the first relative and absolute
# tolerances, and agree by the second once both are sorted.
_DIFFERENT = (1e-3, 1e-9)
_SAME = (1e-4, 1e-10)
# The cutoff is set to these multiples of the true value, and must be kept to this fraction.
_CUTOFFS = (0.01, 0.5, 0.99, 2.0)
_CUTOFF_TOLERANCE = 1e-7
# An estimate is outside the domain if it is this many lengths from its fit.
_OUTSIDE = 1e-6
# The slope at a closest point is tested toward the projections of this many models. It is less
# exact than the value, so it gets this many times the slack, and this fraction of its terms.
_SLOPE_MODELS = 3
_SLOPE_SLACK = 100
_SLOPE_ROUNDING = 1e-6
# In a box, this many of the arms charged more than rounding are each tested. One gets all the
# weight but for this much on each other arm, and its charge must then hold to this fraction.
_BOX_ARMS = 4
_LEAST_CHARGE = 1e-9
_LIGHT_WEIGHT = 1e-3
_BOX_TOLERANCE = 1e-4
# A promise of few comparisons is tested on at most this many answers, from about this many points.
_COMPARED_ANSWERS = 60
_POINTS_FOR_ANSWERS = 600
# Two pieces are taken for one set if they are equally far from this many models.
_PROBES = 6
# A limit for `pieces_within` exceeds a piece's value by this fraction, and by this many times what
# is negligible. It is set at this many of the lowest values, and at the highest.
_LIMIT_MARGIN = 1e-3
_LIMIT_FLOOR = 1e3
_LOWEST_LIMITS = 3


def _form(subject: Subject) -> ClosedForm:
    """The structure's closed form. Without one, the check that asks is not applicable."""
    form = subject.compiled.closed_form
    assert form is not None
    return form


def rows_match_pieces(subject: Subject) -> str:
    """A closed form has one row for each piece, in the order of pieces."""
    _form(subject)

    def holds(mu: Floats, weights: Floats) -> bool:
        answer = subject.space.answer(mu)
        subject.load_rows(answer)
        labels = subject.geometry.labels(answer, mu)
        questions = [Question(answer, piece, weights, mu) for piece in labels]
        found = np.array([subject.by_kernel(each).value for each in questions])
        best = np.array([subject.by_constraints(each).value for each in questions])
        # Values that are wrong in any order are the business of the projection's checks.
        if not np.allclose(found, best, *_DIFFERENT) and np.allclose(
            np.sort(found), np.sort(best), *_SAME
        ):
            raise Violation(
                f"The rows have the values {found.tolist()}, and the pieces {best.tolist()}.",
                "the rows are in another order than the pieces.",
                answer=answer,
                weights=weights,
                mu=mu,
            )
        return bool(labels)

    wanted = "an answer with a piece"
    return subject.search(holds, subject.fits, subject.allocations, examples=30, wanted=wanted)


def cutoff_is_respected(subject: Subject) -> str:
    """A closed form that stops early does so between p.cutoff and the true value."""
    _form(subject)

    def holds(question: Question) -> bool:
        value = subject.by_kernel(question).value
        if not subject.negligible(question) < value < math.inf:
            return False
        for multiple in _CUTOFFS:
            cutoff = multiple * value
            early = subject.by_kernel(question, cutoff).value
            least = min(cutoff, value) * (1 - _CUTOFF_TOLERANCE)
            if not least <= early <= value * (1 + _CUTOFF_TOLERANCE):
                raise Violation(
                    f"With a cutoff of {cutoff:.8g} the value is {early:.8g}, not {value:.8g}.",
                    "it may stop only at a relaxation of the piece whose value reaches p.cutoff.",
                    **vars(question),
                )
        return True

    return subject.ask(holds, examples=25, points=subject.fits)


def valid_outside_domain(subject: Subject) -> str:
    """Outside the domain, the closed form projects on a convex set that holds the piece."""
    form = _form(subject)
    geometry = subject.geometry
    structure = subject.structure
    if not (form.valid_outside_domain or form.widen) or not geometry.restricts:
        raise NotApplicable("the closed form is used only inside the domain")
    model = subject.compiled.p.model

    def holds(question: Question) -> bool:
        answer, piece, weights, mu = vars(question).values()
        if geometry.apart(mu, geometry.fit(mu)) < _OUTSIDE:
            return False
        found = subject.by_kernel(question)
        best = subject.by_constraints(question)
        slack = subject.tolerance(question) * best.value + subject.negligible(question)
        broken = found.value > best.value + slack
        if not broken and found.point is not None and best.point is not None:
            # From the closest point of a convex set, the cost rises toward all its other points.
            lam = structure.arm_means(found.point)
            means = structure.arm_means(mu)
            spreads = distribution_of(structure.family).variance(lam) / model.scale
            slope = weights * (lam - means) / spreads
            starts = [mu, *subject.pool.models[:_SLOPE_MODELS]]
            for start in starts if np.isfinite(slope).all() else ():
                other = geometry.project(answer, piece, weights, start).point
                terms = slope * (structure.arm_means(best.point if other is None else other) - lam)
                broken |= (
                    terms.sum() < -_SLOPE_SLACK * slack - _SLOPE_ROUNDING * np.abs(terms).sum()
                )
        if broken:
            raise Violation(
                "The closed form's point is not the closest of any convex set that holds the "
                f"piece. Its value is {found.value:.8g}; the piece's is {best.value:.8g}.",
                "the formula relies on means in the domain. Leave valid_outside_domain false.",
                **vars(question),
                returned=found.point,
                closest=best.point,
            )
        return best.point is not None

    wanted = "an estimate outside the domain"
    return subject.ask(holds, examples=80, points=subject.estimates, wanted=wanted)


def separable_pieces_are_boxes(subject: Subject) -> str:
    """Where a closed form sets p.separable, each arm must move that far in all of the piece."""
    form = _form(subject)
    boxes = 0

    def holds(question: Question) -> bool:
        nonlocal boxes
        found = subject.by_kernel(question)
        if not subject.compiled.p.separable:
            return True
        boxes += 1
        for arm in np.flatnonzero(found.gradient > _LEAST_CHARGE)[:_BOX_ARMS].tolist():
            alone = np.where(np.arange(len(found.gradient)) == arm, 1.0, _LIGHT_WEIGHT)
            least = subject.by_constraints(question.at(alone)).gradient[arm]
            if found.point is not None and least < found.gradient[arm] * (1 - _BOX_TOLERANCE):
                raise Violation(
                    f"Arm {arm} is charged {found.gradient[arm]:.6g}, but the piece has a point "
                    f"where it is charged only {least:.6g}.",
                    "the piece couples arms, so it is not a box. Leave p.separable false.",
                    **vars(question),
                )
        return True

    points = subject.estimates if form.valid_outside_domain else None
    tried = subject.ask(holds, examples=30, points=points)
    if boxes == 0:
        raise NotApplicable("the closed form does not set p.separable")
    return tried


def comparisons_are_few(subject: Subject) -> str:
    """Each piece is one comparison, and the promised number of them refute every wrong answer."""
    promise = _form(subject).comparisons
    geometry = subject.geometry
    if promise is None:
        raise NotApplicable("the closed form promises no Comparisons")
    has_features = subject.structure.features is not None
    lam = cp.Variable(subject.structure.dimension)

    def identify(answer: Any, piece: Any) -> Hashable:
        constraints = geometry.constraints(answer, piece, lam)
        rows = to_rows(canonicalise(constraints, lam, "A piece"), geometry.low, geometry.high)
        if geometry.kind_of(answer, piece, with_domain=False) == "empty":
            return None
        if has_features:
            # A comparison of arms is then a half-space of θ, or all of θ if their features agree.
            expected = "one half-space of θ"
            fits = rows is not None and len(rows) <= 1
        else:
            expected = f"one comparison of {promise.arms} arm(s)"
            fits = (
                rows is not None
                and len(rows) == 1
                and rows.differences()
                and len(rows.column) == promise.arms
            )
        if rows is None or not fits:
            raise Violation(
                f"This piece is not {expected}.",
                "the promise does not fit the constraints. Leave comparisons unset.",
                answer=answer,
                piece=piece,
            )
        return _name_of_half_space(rows)

    return _require_few(subject, identify, promise.count, "comparisons")


def shared_pieces_are_few(subject: Subject) -> str:
    """A label is one set under every answer, and the promised number refute every wrong answer."""
    count = _form(subject).shared_pieces
    if count is None:
        raise NotApplicable("the closed form promises no shared_pieces")
    geometry = subject.geometry
    rng = np.random.default_rng(subject.seed)
    models = subject.pool.models
    probes = [models[index] for index in rng.permutation(len(models))[:_PROBES]]
    first_met: dict[Hashable, tuple[Any, Floats]] = {}

    def identify(answer: Any, piece: Any) -> Hashable:
        questions = (Question(answer, piece, geometry.even, mu) for mu in probes)
        values = np.array([subject.by_kernel(question).value for question in questions])
        other, expected = first_met.setdefault(piece, (answer, values))
        if not np.allclose(values, expected, *_SAME):
            raise Violation(
                f"The piece {piece!r} is one set for the answer {other!r}, and another for the "
                f"answer {answer!r}.",
                "the label leaves out something that its constraints take from the answer.",
                mu=probes[int(np.isclose(values, expected, *_SAME).argmin())],
            )
        return (piece,)

    return _require_few(subject, identify, count, "pieces")


def _require_few(
    subject: Subject, identify: Callable[[Any, Any], Hashable], count: int, noun: str
) -> str:
    """Require `count` sets to refute all the wrong answers. `identify` names a piece's set."""
    space = subject.space
    geometry = subject.geometry
    rng = np.random.default_rng(subject.seed)
    starts = space.landmarks * (1 + _POINTS_FOR_ANSWERS // len(space.landmarks))
    scattered = [space.shift(mu, 2 * rng.standard_normal(len(mu))) for mu in starts]
    points = (*subject.pool.models, *scattered)
    by_answer = {answer: mu for mu in points for answer in space.candidates(mu)}
    # These hold one piece for each distinct set, and the sets that each answer has.
    known: dict[Hashable, tuple[Any, Any]] = {}
    offers: dict[Hashable, set[Hashable]] = {}
    for answer, mu in itertools.islice(by_answer.items(), _COMPARED_ANSWERS):
        offers[answer] = set()
        for piece in geometry.labels(answer, mu):
            if (key := identify(answer, piece)) is not None:
                known.setdefault(key, (answer, piece))
                offers[answer].add(key)

    def holds(mu: Floats) -> bool:
        true = [key for key, piece in known.items() if geometry.distance(*piece, mu) <= INSIDE]
        wrong = [answer for answer in offers if not space.is_correct(answer, mu)]
        refutes = np.array([[key in offers[answer] for key in true] for answer in wrong], ndmin=2)
        # An answer that nothing refutes is a gap in the cover, which another check reports.
        refutes = refutes[refutes.any(axis=1)]
        if min(refutes.shape) > count and (need := _fewest(refutes)) > count:
            raise Violation(
                f"It takes {need} {noun} to refute the wrong answers, not {count}.",
                "the count is of one answer's pieces. It must serve all wrong answers at once.",
                mu=mu,
            )
        return bool(wrong)

    tried = subject.search(holds, subject.models, examples=25, wanted="a model with a wrong answer")
    return f"{tried}, {len(offers)} answers"


def _name_of_half_space(rows: Rows) -> Hashable:
    """A key for at most one inequality, which its positive multiples share."""
    if not rows.coefficient.any():
        return "everything"
    size = np.abs(rows.coefficient).max()
    coefficients = [f"{each:.10g}" for each in rows.coefficient / size]
    terms = zip(rows.column.tolist(), coefficients, strict=True)
    return frozenset(terms), f"{rows.bound[0] / size + 0.0:.10g}"


def _fewest(covers: Any) -> int:
    """The fewest columns such that every row has a true entry in one of them."""
    ones = np.ones(covers.shape[1])
    rows = optimize.LinearConstraint(covers.astype(float), lb=1)
    return round(float(optimize.milp(ones, constraints=rows, integrality=ones).fun))


def pieces_within_is_complete(subject: Subject) -> str:
    """pieces_within yields every piece whose value is below the limit."""
    geometry = subject.geometry
    structure = subject.structure
    if not shortcut_applies(structure, "pieces_within"):
        raise NotApplicable("there is no pieces_within")

    def holds(mu: Floats, weights: Floats, total: float, stale: bool, choice: int) -> bool:
        answer = subject.space.candidate(subject.pool.models[0] if stale else mu, choice)
        weights = total * weights
        values = {
            piece: geometry.project(answer, piece, weights, mu).value
            for piece in geometry.labels(answer, mu)
        }
        floor = subject.negligible(Question(answer, None, weights, mu))
        levels = sorted({value for value in values.values() if value < math.inf})
        for level in levels[:_LOWEST_LIMITS] + levels[_LOWEST_LIMITS:][-1:]:
            limit = level * (1 + _LIMIT_MARGIN) + _LIMIT_FLOOR * floor
            within = structure.pieces_within(answer, weights.copy(), mu.copy(), limit)
            given = list(itertools.islice(within, MAX_YIELDED))
            missing = {piece for piece, value in values.items() if value <= level} - set(given)
            if missing and len(given) < MAX_YIELDED:
                piece = min(missing, key=values.__getitem__)
                raise Violation(
                    f"The piece {piece!r} has the value {values[piece]:.8g}, and was not yielded.",
                    "the search prunes with a bound that is not a lower bound, or labels a piece "
                    "differently from pieces.",
                    answer=answer,
                    weights=weights,
                    mu=mu,
                    limit=limit,
                )
        return bool(levels)

    stale = st.sampled_from([False, False, False, True])
    wanted = "an answer with a piece that is not empty"
    drawn = (subject.estimates, subject.allocations, totals, stale, choices)
    return subject.search(holds, *drawn, examples=60, wanted=wanted)
