"""A last look at a verdict, by means that share no code with the projectors.

A verdict says that no model of any piece is within some distance of the estimate. The audit tries
to refute that. It takes a few simple points within that distance, and asks the structure whether
the answer is still right at each. Where it is not, it evaluates the structure's own constraints.
The audit can only refuse a verdict, and passing it proves nothing.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from purex.arrays import Floats, Matrix, brief
from purex.errors import SolverError, StructureError
from purex.families.distributions import Distribution, distribution_of
from purex.projection.pieces import is_on_demand
from purex.structure import Structure, defines

# A point refutes a verdict only if it is clearly nearer than was claimed.
_CLEARLY_NEARER = 0.98
# If no piece holds any model, the answer must be right everywhere, so these distances are tried.
_FAR = (1e1, 1e3, 1e6)
_FEWEST_FAR_POINTS = 48
# Evaluating constraints is slow. It is done at one point in this many, and for this many pieces.
_POINTS_PER_EVALUATION = 8
_MOST_PIECES = 2000
# This many of the right answers are read at one point.
_MOST_CANDIDATES = 1000
# An equality, or a constraint that a solver had to complete, holds if it is met to this fraction.
_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Claim:
    """That no piece of `answer` holds a model within `distance` of the arms' means.

    Distance is Σ counts·scales·d(means, λ). It is infinite if every piece was found to be empty.
    """

    structure: Structure
    answer: Hashable
    distance: float
    counts: Floats
    scales: Floats
    means: Floats
    #: The model to search around and, with features, its covariance. Both only guide the search.
    centre: Floats
    covariance: Matrix
    #: Whether the answer was chosen from the structure's `candidates`.
    has_candidates: bool = False


def audit(claim: Claim, n_points: int) -> None:
    """Raise if one of `n_points` simple points refutes the claim."""
    if claim.has_candidates and defines(claim.structure, "is_correct"):
        _require_right_at_centre(claim)
    distances: Sequence[float] = [_CLEARLY_NEARER * claim.distance]
    if claim.distance == math.inf:
        distances = _FAR
        n_points = max(n_points, _FEWEST_FAR_POINTS)
    for distance in distances:
        points = itertools.islice(_simple_points(claim, distance, n_points), n_points)
        suspects = (point for point in points if _is_wrong_at(claim, point))
        for point in itertools.islice(suspects, 1 + n_points // _POINTS_PER_EVALUATION):
            _examine(claim, point)


def _require_right_at_centre(claim: Claim) -> None:
    """Raise if `candidates` lists an answer that `is_correct` rejects, and no piece objects."""
    structure, centre = claim.structure, claim.centre
    if not (_is_wrong_at(claim, centre.copy()) and structure.is_model(centre.copy())):
        return
    _examine(claim, centre.copy())
    if not defines(structure, "domain") or _satisfies(structure.domain, centre):
        name = type(structure).__name__
        raise StructureError(
            f"{name}.candidates lists the answer {claim.answer!r} if the means are "
            f"{brief(centre.tolist())}, but {name}.is_correct rejects it there. So there is no "
            "verdict. The two must agree."
        )


def _simple_points(claim: Claim, distance: float, n_points: int) -> Iterator[Floats]:
    """The centre, then two arms pushed past each other, and then each arm pushed up and down."""
    yield claim.centre.copy()

    # With too many arms to try, the most sampled are the contested ones, and the least sampled are
    # those that a lost piece would have left behind. Each arm gives up to four points, so these
    # two kinds of arm take two thirds and one third of the points.
    arms = (-claim.counts).argsort(kind="stable").tolist()
    n_busy = 1 + max(n_points // 6, 1)  # Even the briefest audit needs a pair to compare.
    n_idle = n_points // 12
    if len(arms) > n_busy + n_idle:
        arms = arms[:n_busy] + arms[len(arms) - n_idle :]
    mean_of = claim.structure.arm_means(claim.centre).item
    push = _push_means if claim.structure.features is None else _push_theta

    ranked = sorted(arms, key=mean_of)
    with_busiest = [tuple(sorted((arms[0], arm), key=mean_of)) for arm in arms[1:]]
    for lower, upper in dict.fromkeys([*with_busiest, *itertools.pairwise(ranked)]):
        gap = mean_of(upper) - mean_of(lower)
        yield from itertools.islice(push(claim, distance, (lower, upper), gap), 1)
    for arm in arms:
        yield from push(claim, distance, (arm,), 0.0)


def _push_means(
    claim: Claim, distance: float, arms: tuple[int, ...], gap: float
) -> Iterator[Floats]:
    """The two points at `distance` that move the first arm's mean, less any second's, most.

    The one that raises it comes first. There are none unless it moves by more than `gap`.
    """
    distribution = distribution_of(claim.structure.family)
    moves = []
    spread = 0.0
    for arm, sign in zip(arms, (1.0, -1.0), strict=False):
        own, mean = distribution.of_arm(arm), claim.centre.item(arm)
        variance = _variance(own, mean, claim.counts.item(arm) * claim.scales.item(arm))
        moves.append((arm, own, mean, sign * variance))
        spread += variance
    for step in _steps(distance, spread, gap):
        point = claim.centre.copy()
        for arm, own, mean, direction in moves:
            point[arm] = min(max(mean + step * direction, own.low), own.high)
        yield point


def _push_theta(
    claim: Claim, distance: float, arms: tuple[int, ...], gap: float
) -> Iterator[Floats]:
    """As `_push_means`, for a model with features."""
    features = claim.structure.features
    assert features is not None
    contrast = features[arms[0]] - features[arms[1]] if len(arms) > 1 else features[arms[0]]
    direction = claim.covariance.dot(contrast)
    for step in _steps(distance, float(direction.dot(contrast)), gap):
        yield claim.centre + step * direction


def _steps(distance: float, spread: float, gap: float) -> tuple[float, ...]:
    """The multiples of its covariances that move a contrast of variance `spread` to `distance`."""
    if not 2 * distance * spread > gap**2:
        return ()
    step = math.sqrt(2 * distance / spread)
    return step, -step


def _variance(distribution: Distribution, mean: float, precision: float) -> float:
    """Roughly the variance of an arm's mean. It is kept positive at the ends of the range."""
    precision = max(precision, 1e-300)
    if distribution.ends:
        width = distribution.high - distribution.low
        margin = width / (2 + precision) if width < math.inf else 1 / precision
        mean = min(max(mean, distribution.low + margin), distribution.high - margin)
    return float(distribution.variance(mean)) / precision


def _distance_to(claim: Claim, point: Floats) -> float:
    structure = claim.structure
    with np.errstate(all="ignore"):  # A point at the end of the range is infinitely far.
        terms = distribution_of(structure.family).plain_divergence(
            claim.means, structure.arm_means(point)
        )
    seen = claim.counts > 0
    return float((claim.counts * claim.scales)[seen] @ terms[seen])


def _is_wrong_at(claim: Claim, point: Floats) -> bool:
    structure = claim.structure
    try:
        if claim.has_candidates and not defines(structure, "is_correct"):
            if structure.answer(point) == claim.answer:
                return False
            # The list may be too long to read to its end, and a part of it cannot rule one out.
            for place, answer in enumerate(structure.candidates(point)):
                if answer == claim.answer or place == _MOST_CANDIDATES:
                    return False
            return True
        return not structure.is_correct(claim.answer, point)
    except Exception:  # It need only take models, and the point may not be one.
        return True


def _examine(claim: Claim, point: Floats) -> None:
    """Raise if this point, at which the answer is wrong, shows the claim to be false."""
    structure, answer = claim.structure, claim.answer
    name = type(structure).__name__
    if not structure.is_model(point.copy()):
        return
    if claim.distance < math.inf:
        # The point was placed by a normal approximation, so it may have to be drawn in.
        for share in (1.0, 0.97, 0.9, 0.7, 0.4, 0.1, 0.0):
            nearer = claim.centre + share * (point - claim.centre)
            if _distance_to(claim, nearer) <= (1 + _CLEARLY_NEARER) / 2 * claim.distance:
                break
        else:
            return
        point = nearer
        if not (_is_wrong_at(claim, point) and structure.is_model(point.copy())):
            return
    if defines(structure, "domain") and not _satisfies(structure.domain, point):
        return
    if is_on_demand(structure):
        hook = "pieces_within"
        listed = structure.pieces_within(answer, np.ones(structure.n_arms), point.copy(), 1e-9)
    else:
        hook = "pieces"
        listed = structure.pieces(answer)
    pieces = list(itertools.islice(listed, _MOST_PIECES))
    for piece in pieces:
        if _satisfies(functools.partial(structure.constraints, answer, piece), point):
            raise SolverError(
                f"{name}, piece {piece!r} of answer {answer!r}: its constraints hold at "
                f"{brief(point.tolist())}, at a distance of {_distance_to(claim, point):.4g}, yet "
                f"its projection puts it beyond {claim.distance:.4g}. So there is no verdict. If "
                "the structure has its own project or closed_form, run 'purex check' on it."
            )
    if claim.distance == math.inf:
        cause = f"{name}.{hook} gives no piece for the answer {answer!r}"
        if pieces:
            cause = (
                f"{name}.constraints leaves every piece of the answer {answer!r} empty, such as "
                f"piece {pieces[0]!r}"
            )
        raise StructureError(
            f"{cause}, yet that answer is wrong if the means are {brief(point.tolist())}. The "
            "pieces must cover every model in which their answer is wrong."
        )


def _satisfies(hook: Callable[[Any], Any], point: Floats) -> bool:
    """Whether a hook's constraints surely hold at a point. In any doubt they do not."""
    import cvxpy as cp

    try:
        returned = hook(cp.Constant(point))
        constraints = [returned] if isinstance(returned, cp.Constraint) else list(returned)
        constraints += [own for each in constraints for arg in each.args for own in arg.domain]
        with np.errstate(all="ignore"):
            if not all(_holds(each) for each in constraints if not each.variables()):
                return False
            latent = [each for each in constraints if each.variables()]
            if latent and cp.Problem(cp.Minimize(0), latent).solve(solver="CLARABEL") != 0:
                return False
            return all(map(_holds, latent))
    except Exception:
        return False


def _holds(constraint: Any) -> bool:
    import cvxpy as cp

    is_exact = isinstance(constraint, cp.constraints.Inequality) and not constraint.variables()
    size = max(float(np.abs(arg.value).max()) for arg in constraint.args)
    return bool(np.max(constraint.violation()) <= (0.0 if is_exact else _TOLERANCE * size))
