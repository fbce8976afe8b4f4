"""That the optional hooks keep the promises on which the engine takes shortcuts."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable
from typing import Any

import cvxpy as cp
import numpy as np
from hypothesis import strategies as st
from scipy import optimize

from purex.arrays import Floats
from purex.families.divergence import variance
from purex.projection.closed_form import ClosedForm
from purex.projection.constraints.canonical import canonicalise
from purex.projection.constraints.elimination import to_rows
from purex.testing.findings import NotApplicable, Violation
from purex.testing.subject import Question, Subject

_MOST_YIELDED = 20_000


def _form(subject: Subject) -> ClosedForm:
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
        if not np.allclose(found, best, 1e-3, 1e-9) and np.allclose(
            np.sort(found), np.sort(best), 1e-4, 1e-10
        ):
            raise Violation(
                f"The rows have the values {found.tolist()}, and the pieces {best.tolist()}.",
                "the rows are in another order than the pieces.",
                answer=answer,
                weights=weights,
                mu=mu,
            )
        return bool(labels)

    return subject.search(holds, 30, "an answer with a piece", subject.fits, subject.allocations)


def cutoff_is_respected(subject: Subject) -> str:
    """A closed form that stops early does so between p.cutoff and the true value."""
    _form(subject)

    def holds(question: Question) -> bool:
        value = subject.by_kernel(question).value
        if not subject.negligible(question) < value < math.inf:
            return False
        for cutoff in (0.01 * value, 0.5 * value, 0.99 * value, 2 * value):
            early = subject.by_kernel(question, cutoff).value
            if not min(cutoff, value) * (1 - 1e-7) <= early <= value * (1 + 1e-7):
                raise Violation(
                    f"With a cutoff of {cutoff:.8g} the value is {early:.8g}, not {value:.8g}.",
                    "it may stop only at a relaxation of the piece whose value reaches p.cutoff.",
                    **vars(question),
                )
        return True

    return subject.ask(holds, 25, points=subject.fits)


def valid_outside_domain(subject: Subject) -> str:
    """Outside the domain, the closed form projects on a convex set that holds the piece."""
    form, geometry, structure = _form(subject), subject.geometry, subject.structure
    if not (form.valid_outside_domain or form.widen) or not geometry.restricts:
        raise NotApplicable("the closed form is used only inside the domain")
    model = subject.compiled.p.model

    def holds(question: Question) -> bool:
        answer, piece, weights, mu = vars(question).values()
        if geometry.apart(mu, geometry.fit(mu)) < 1e-6:
            return False
        found, best = subject.by_kernel(question), subject.by_constraints(question)
        slack = subject.tolerance(question) * best.value + subject.negligible(question)
        broken = found.value > best.value + slack
        if not broken and found.point is not None and best.point is not None:
            # From the closest point of a convex set, the cost rises toward all its other points.
            lam, means = structure.arm_means(found.point), structure.arm_means(mu)
            spreads = np.array([variance(model, arm, mean) for arm, mean in enumerate(lam)])
            slope = weights * (lam - means) / spreads
            for start in (mu, *subject.space.pool[:3]) if np.isfinite(slope).all() else ():
                other = geometry.project(answer, piece, weights, start).point
                terms = slope * (structure.arm_means(best.point if other is None else other) - lam)
                broken |= terms.sum() < -100 * slack - 1e-6 * np.abs(terms).sum()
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
    return subject.ask(holds, 80, points=subject.estimates, wanted=wanted)


def separable_pieces_are_boxes(subject: Subject) -> str:
    """Where a closed form sets p.separable, each arm must move that far in all of the piece."""
    form, boxes = _form(subject), 0

    def holds(question: Question) -> bool:
        nonlocal boxes
        found = subject.by_kernel(question)
        if not subject.compiled.p.separable:
            return True
        boxes += 1
        for arm in np.flatnonzero(found.gradient > 1e-9)[:4].tolist():
            alone = np.where(np.arange(len(found.gradient)) == arm, 1.0, 1e-3)
            least = subject.by_constraints(question.at(alone)).gradient[arm]
            if found.point is not None and least < found.gradient[arm] * (1 - 1e-4):
                raise Violation(
                    f"Arm {arm} is charged {found.gradient[arm]:.6g}, but the piece has a point "
                    f"where it is charged only {least:.6g}.",
                    "the piece couples arms, so it is not a box. Leave p.separable false.",
                    **vars(question),
                )
        return True

    tried = subject.ask(holds, 30, points=subject.estimates if form.valid_outside_domain else None)
    if boxes == 0:
        raise NotApplicable("the closed form does not set p.separable")
    return tried


def comparisons_are_few(subject: Subject) -> str:
    """Each piece is one comparison, and the promised number of them refute every wrong answer."""
    promise, space, geometry = _form(subject).comparisons, subject.space, subject.geometry
    if promise is None:
        raise NotApplicable("the closed form promises no Comparisons")
    rng, lam = np.random.default_rng(subject.seed), cp.Variable(subject.structure.dimension)
    starts = space.landmarks * (1 + 600 // len(space.landmarks))
    points = [*space.pool, *(space.shift(mu, 2 * rng.standard_normal(len(mu))) for mu in starts)]
    seen = dict(itertools.islice({space.answer(mu): mu for mu in points}.items(), 60))
    known: dict[Hashable, tuple[Any, Any]] = {}  # one piece for each distinct comparison

    def identify(answer: Any, piece: Any) -> Hashable:
        constraints = geometry.projector().structure.constraints((answer, piece), piece, lam)
        rows = to_rows(canonicalise(constraints, lam, "A piece"), geometry.low, geometry.high)
        if geometry.kind_of(answer, piece, with_domain=False) == "empty":
            return None
        if (
            rows is None
            or len(rows) != 1
            or not rows.differences()
            or len(rows.column) != promise.arms
        ):
            raise Violation(
                f"This piece is not one comparison of {promise.arms} arm(s).",
                "the promise does not fit the constraints. Leave comparisons unset.",
                answer=answer,
                piece=piece,
            )
        size = abs(rows.coefficient[0])
        terms = zip(rows.column.tolist(), np.sign(rows.coefficient).tolist(), strict=True)
        key = frozenset(terms), f"{rows.bound[0] / size + 0.0:.10g}"
        known.setdefault(key, (answer, piece))
        return key

    offers = {
        answer: {identify(answer, piece) for piece in geometry.labels(answer, mu)}
        for answer, mu in seen.items()
    }

    def holds(mu: Floats) -> bool:
        true = [key for key, piece in known.items() if geometry.distance(*piece, mu) <= 1e-8]
        wrong = [answer for answer in offers if not space.is_correct(answer, mu)]
        refutes = np.array([[key in offers[answer] for key in true] for answer in wrong], ndmin=2)
        refutes = refutes[refutes.any(axis=1)]  # an answer with none is a gap in the cover
        if min(refutes.shape) > promise.count and (need := _fewest(refutes)) > promise.count:
            raise Violation(
                f"It takes {need} comparisons to refute the wrong answers, not {promise.count}.",
                "the count is of one answer's pieces. It must serve all wrong answers at once.",
                mu=mu,
            )
        return bool(wrong)

    tried = subject.search(holds, 25, "a model with a wrong answer", subject.models)
    return f"{tried}, {len(offers)} answers"


def _fewest(covers: Any) -> int:
    """The fewest columns such that every row has a true entry in one of them."""
    ones = np.ones(covers.shape[1])
    rows = optimize.LinearConstraint(covers.astype(float), lb=1)
    return round(float(optimize.milp(ones, constraints=rows, integrality=ones).fun))


def pieces_within_is_complete(subject: Subject) -> str:
    """pieces_within yields every piece whose value is below the limit."""
    geometry, structure = subject.geometry, subject.structure
    if not geometry.on_demand:
        raise NotApplicable("there is no pieces_within")

    def holds(mu: Floats, weights: Floats, total: float, stale: bool) -> bool:
        answer = subject.space.answer(subject.space.pool[0] if stale else mu)
        weights = total * weights
        values = {
            piece: geometry.project(answer, piece, weights, mu).value
            for piece in geometry.labels(answer, mu)
        }
        floor = subject.negligible(Question(answer, None, weights, mu))
        levels = sorted({value for value in values.values() if value < math.inf})
        for level in levels[:3] + levels[3:][-1:]:
            limit = level * 1.001 + 1e3 * floor
            within = structure.pieces_within(answer, weights.copy(), mu.copy(), limit)
            given = list(itertools.islice(within, _MOST_YIELDED))
            missing = {piece for piece, value in values.items() if value <= level} - set(given)
            if missing and len(given) < _MOST_YIELDED:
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

    totals, stale = st.sampled_from([1.0, 1000.0]), st.sampled_from([False, False, False, True])
    wanted = "an answer with a piece that is not empty"
    return subject.search(holds, 60, wanted, subject.estimates, subject.allocations, totals, stale)
