"""Assumption 2: that gradients and curvature stay under control as weights vanish."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from purex.arrays import Floats
from purex.errors import SolverError
from purex.structure import Structure, link_of
from purex.testing.findings import Violation
from purex.testing.subject import Question, Route, Subject

# The least weight γ falls through these values.
_LEAST_WEIGHTS = (1e-3, 1e-5, 1e-7, 1e-9, 1e-11)
# A measure has levelled off once a step raises it by less than this fraction, or by mere rounding.
_LEVEL = 0.01
_ROUNDING = 1e-9
# A logarithm rises equally at each step. A measure is unbounded if it has taken at least this many
# values, and its last rise is at least this fraction of the one before.
_MIN_STEPS = 4
_STEADY_RISE = 0.8
# A bounded measure also rises steadily until γ is under the rarest chance of the model. Beyond
# these log odds, which are a chance of 10⁻⁶, the values of γ end too soon to see it level off.
_LARGEST_LOG_ODDS = 14.0
# The reported constant is the largest over this many pieces, at a model shown to this many arms.
_REPORTED_PIECES = 20
_SHOWN_ARMS = 8
_CAUSE = (
    "to reach the piece, an arm with little weight must run to the end of its range, or to "
    "infinity. Answers keep their guarantee, but FWS is not proven optimal."
)
#: A measure must stay bounded as γ falls. It takes a route, a question, the light arms, and γ.
Measure = Callable[[Route, Question, Floats, float], float]


def gradients_are_bounded(subject: Subject) -> str:
    """Assumption 2(i): gradients stay bounded as weights vanish."""
    return _bounded(subject, _steepest, "L", "The largest gradient")


def curvature_is_bounded(subject: Subject) -> str:
    """Assumption 2(ii): γ times the curvature, over weights of at least γ, stays bounded."""
    return _bounded(subject, _curvature, "D", "γ times the curvature")


def _corner(light: Floats, least: float) -> Floats:
    """The allocation that gives each light arm `least`, and shares the rest evenly."""
    return np.where(light, least, (1 - least * light.sum()) / (len(light) - light.sum()))


def _steepest(route: Route, question: Question, light: Floats, least: float) -> float:
    return float(route(question.at(_corner(light, least))).gradient.max())


def _curvature(route: Route, question: Question, light: Floats, least: float) -> float:
    """The paper's (5) for steps of about γ, where it peaks, by the trapezoid rule.

    Differences of gradients keep their digits at weights where differences of values have none.
    """
    start = _corner(light, least)
    gradient = route(question.at(start)).gradient
    arm = int(np.argmax(np.where(light, gradient, -1.0)))
    direction = _corner((np.arange(len(light)) != arm) * 1.0, least) - start
    change = gradient - route(question.at(start + least * direction)).gradient
    return max(0.0, float(direction @ change) / 2)


def _ladder(measure: Measure, route: Route, question: Question, light: Floats) -> list[float]:
    """The measure at ever smaller γ, until it levels off or the solver can go no further."""
    values: list[float] = []
    for least in _LEAST_WEIGHTS:
        try:
            values.append(measure(route, question, light, least))
        except SolverError:
            if not values:
                raise
            break
        if len(values) > 1 and values[-1] <= (1 + _LEVEL) * values[-2] + _ROUNDING:
            break
    return values


def _grows(values: list[float]) -> bool:
    """Whether every step rose, and the last by no less than a logarithm would."""
    if len(values) < _MIN_STEPS:
        return False
    before, last = np.diff(values)[-2:]
    return bool(last > _LEVEL * values[-2] + _ROUNDING and last > _STEADY_RISE * before)


def _is_too_rare(structure: Structure, mu: Floats) -> bool:
    """Whether a link makes some outcome so rare that growth says nothing."""
    if structure.features is None or not link_of(structure):
        return False
    return bool(np.abs(structure.features @ mu).max() > _LARGEST_LOG_ODDS)


def _light_sets(gradient: Floats) -> Iterator[Floats]:
    """For each of the arms that the piece moves most, and least: it alone, then all but it."""
    order = np.argsort(-gradient, kind="stable").tolist()
    for arm in dict.fromkeys(order[:2] + order[-1:]) if len(order) > 1 else ():
        alone = (np.arange(len(gradient)) == arm) * 1.0
        yield from (alone, 1 - alone)


def _bounded(subject: Subject, measure: Measure, symbol: str, name: str) -> str:
    route = next(iter(subject.routes.values()))
    geometry = subject.geometry

    def peak(question: Question) -> float | None:
        even = route(question.at(geometry.even))
        if not _ROUNDING < even.value < math.inf:
            return None
        most = float(even.gradient.max()) if measure is _steepest else 0.0
        for light in _light_sets(even.gradient):
            values = _ladder(measure, route, question, light)
            most = max(most, *values)
            if _grows(values) and not _is_too_rare(subject.structure, question.mu):
                steps = zip(values, _LEAST_WEIGHTS, strict=False)
                raise Violation(
                    f"{name} grows without bound as the least weight γ falls: "
                    f"{', '.join(f'{value:.4g} at {least:g}' for value, least in steps)}.",
                    _CAUSE,
                    **vars(question.at(_corner(light, _LEAST_WEIGHTS[len(values) - 1]))),
                )
        return most

    # The constants depend on the model, so they are reported for one.
    mu = (subject.space.around or subject.pool.models)[0]
    answer = subject.space.answer(mu)
    pieces = itertools.islice(geometry.labels(answer, mu), _REPORTED_PIECES)
    peaks = [peak(Question(answer, piece, geometry.even, mu)) or 0.0 for piece in pieces]
    most = max(peaks, default=0.0)
    tried = subject.ask(
        lambda question: peak(question) is not None, examples=20, points=subject.models, pieces=2
    )
    shown = ", ".join(f"{mean:.3g}" for mean in mu[:_SHOWN_ARMS])
    if len(mu) > _SHOWN_ARMS:
        shown += ", ..."
    return f"{tried}; {symbol} ≈ {most:.3g} at ({shown})"
