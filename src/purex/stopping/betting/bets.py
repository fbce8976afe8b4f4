"""One bet against one piece in one block (docs/guarantee.md, section 6).

A bet is a *forecast* m of the means, and its projection y on the piece at the block's own counts.
The block multiplies the wealth by the likelihood ratio of m to y. Any forecast is valid so long as
it does not depend on the block's rewards, and only `outcome` reads those.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Floats, Ints, Matrix, ints
from purex.estimation.domain_fit import DomainFit, new_domain_fit, refit
from purex.estimation.tally import Tally, new_tally
from purex.estimation.weighting import Weighting, is_informative, mark_stale, new_weighting
from purex.families.divergence import (
    CompiledFamily,
    divergence,
    high_of,
    is_quadratic,
    low_of,
    variance,
)
from purex.native.callbacks import Callback
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import assign
from purex.projection.calls import project
from purex.projection.dependence import Dependence, overlap_of_reply
from purex.projection.projector import Projector
from purex.projection.rounding import rounding_charge
from purex.projection.workspace import Projection, list_arms
from purex.stopping.betting.blocks import History, totals_of_block
from purex.stopping.betting.gaps import remembered_gap, typical_gap
from purex.stopping.betting.spread import MOST_AT_RISK, weigh_by_spread
from purex.stopping.stakes import least_log_factor

# Each arm's fit is moved by up to this many standard errors, so that discrete rewards never tie.
_TIE_BREAK = 1e-6
_GOLDEN_RATIO = 0.6180339887498949
# With features, an arm that a block leaves out gets this weight, so that the design can be
# inverted.
RIDGE = 1e-9
# No bet is made on a projection that is verified less closely than this, as a fraction of its
# value. Each block's log factor is lowered by the same fraction.
PROJECTION_ERROR = 1e-6


class Bettor(Struct):
    """Makes bets from the blocks before the one that is loaded."""

    history: History
    p: Projection
    project_anywhere: Callback
    dependence: Dependence

    # For bets that follow the spread (see spread.py), each arm's weight is its count times its
    # estimated precision. For the others the precision is one, since the divergence holds the
    # scale.
    follows_spread: bool
    precision: Floats

    block: int
    past: Tally  # Of the earlier blocks, with weights for counts.
    fit: DomainFit
    at_past: Weighting  # The counts of the earlier blocks.
    at_block: Weighting  # The counts of the loaded block, or shares that are being planned.

    # The fitted model, kept off the ends of the range.
    means: Floats
    theta: Floats
    # The model that the forecasts are made from: the fit, or one with another answer.
    supposed_means: Floats
    supposed_theta: Floats
    # The forecast. It differs from the supposed model only at the `n_moved` arms of `moved`.
    forecast_means: Floats
    forecast_theta: Floats
    moved: Ints
    n_moved: int
    # Each step of a block's plan makes the same forecasts, and so does its play. So the expected
    # gaps are kept: a row for each piece, from `first_gap` on, and wrapping round.
    gaps: Matrix
    first_gap: int


def new_bettor(
    history: History,
    projector: Projector,
    project_anywhere: Callback,
    follows_spread: bool,
    dependence: Dependence,
    n_gaps: int,
) -> Bettor:
    family = projector.p.model
    n_arms = len(family.scale)
    past = new_tally(family)
    fit = new_domain_fit(past, projector)
    return Bettor(
        history=history,
        p=projector.p,
        project_anywhere=project_anywhere,
        dependence=dependence,
        follows_spread=follows_spread,
        precision=np.ones(n_arms),
        block=-1,
        past=past,
        fit=fit,
        at_past=new_weighting(fit.estimator, past.counts),
        at_block=new_weighting(fit.estimator, np.zeros(n_arms)),
        moved=ints(n_arms),
        gaps=np.zeros((n_gaps, 3)),
        **{name: np.zeros(n_arms) for name in ("means", "supposed_means", "forecast_means")},
        **{
            name: np.zeros(family.dimension)
            for name in ("theta", "supposed_theta", "forecast_theta")
        },
    )


@kernel
def load_past(bettor: Bettor, block: int) -> bool:
    """Fit the model to the blocks before this one. False if they are too few to bet from."""
    if block != bettor.block:
        history, past, estimator = bettor.history, bettor.past, bettor.fit.estimator
        family = past.family
        rewards = history.tally.family
        bettor.block = -1
        if block == 0:
            return False
        for arm in range(len(past.counts)):
            count = past.counts[arm] = history.counts[block - 1, arm]
            if count == 0.0:
                return False
            mean = history.tally.origin[arm] + history.excess[block - 1, arm] / count
            past.means[arm] = min(mean, high_of(rewards, arm))
        if bettor.follows_spread:
            weigh_by_spread(past, history.squares[block - 1], rewards, bettor.precision)
        refit(bettor.fit)
        mark_stale(bettor.at_past)
        if not (estimator.ready and is_informative(bettor.at_past)):
            return False
        assign(bettor.theta, estimator.fitted_theta)
        for arm in range(len(past.counts)):
            mean = _off_the_ends(family, arm, estimator.fitted_means[arm], past.counts[arm])
            if not estimator.pools_arms:
                error = math.sqrt(variance(family, arm, mean) / past.counts[arm])
                mean += _TIE_BREAK * error * (arm * _GOLDEN_RATIO % 1.0)
            bettor.means[arm] = mean
        bettor.block = block
    suppose_the_fit(bettor)
    return True


@inline
def _off_the_ends(family: CompiledFamily, arm: int, mean: float, count: float) -> float:
    """The mean as if there had been half a reward more at each end of the range."""
    draws = count * family.scale[arm]
    low, high = low_of(family, arm), high_of(family, arm)
    if high < math.inf:
        return float((draws * mean + 0.5 * (low + high)) / (draws + 1.0))
    return float(mean + 0.5 / draws if low > -math.inf else mean)


@inline
def _within_range(family: CompiledFamily, arm: int, start: float, target: float) -> float:
    """The target, unless that is more than half of the way from `start` to an end of the range."""
    lowest, highest = 0.5 * (start + low_of(family, arm)), 0.5 * (start + high_of(family, arm))
    return min(max(target, lowest), highest)


@kernel
def suppose_the_fit(bettor: Bettor) -> None:
    assign(bettor.supposed_means, bettor.means)
    assign(bettor.forecast_means, bettor.means)
    assign(bettor.supposed_theta, bettor.theta)
    bettor.n_moved = 0


@kernel
def distance_at_past(bettor: Bettor, piece: int) -> float:
    """The supposed model's distance from a piece in standard errors. `p` has the closest point."""
    value = _project(bettor, bettor.at_past, bettor.supposed_means, bettor.supposed_theta, piece)
    return math.sqrt(2.0 * value)


@inline
def _project(bettor: Bettor, at: Weighting, means: Floats, theta: Floats, piece: int) -> float:
    p = bettor.p
    p.weights = at.weights
    p.inverse = at.design.inverse
    p.mu = means
    p.theta = theta
    p.cutoff = math.inf
    value = project(p, bettor.project_anywhere, piece)
    if 0.0 < value < math.inf:
        list_arms(p)
    return value


@kernel
def rescale_gap(bettor: Bettor, distance: float, side: float) -> None:
    """Forecast along the line from the closest point in `p` through the supposed model.

    With a side of 1, the forecast is outside the piece by the gap that is then to be expected. With
    −1 it is inside, by the gap to expect if the piece holds the truth. With 0 it is not moved.
    """
    ratio = 1.0 if side == 0.0 else side * likely_gap(bettor, distance, side) / distance
    set_forecast(bettor, ratio)


@kernel
def likely_gap(bettor: Bettor, distance: float, side: float) -> float:
    """In standard errors, how far to expect the truth from the piece's edge, on a given side."""
    memory = bettor.gaps[(bettor.first_gap + bettor.p.piece) % len(bettor.gaps)]
    typical = typical_gap(bettor.p, distance, bettor.precision)
    return remembered_gap(memory, side * distance, typical)


@kernel
def set_forecast(bettor: Bettor, ratio: float) -> None:
    """Forecast the closest point in `p`, plus this multiple of the way to the supposed model."""
    p = bettor.p
    for i in range(bettor.n_moved):
        bettor.forecast_means[bettor.moved[i]] = bettor.supposed_means[bettor.moved[i]]
    for i in range(p.size):
        arm = bettor.moved[i] = p.arms[i]
        supposed = bettor.supposed_means[arm]
        target = p.point[i] + ratio * (supposed - p.point[i])
        bettor.forecast_means[arm] = _within_range(p.model, arm, supposed, target)
    bettor.n_moved = p.size
    for i in range(len(bettor.theta)):
        bettor.forecast_theta[i] = bettor.supposed_theta[i] + (1.0 - ratio) * p.shift[i]


@kernel
def suppose_the_forecast(bettor: Bettor) -> None:
    assign(bettor.supposed_means, bettor.forecast_means)
    assign(bettor.supposed_theta, bettor.forecast_theta)
    bettor.n_moved = 0


@kernel
def weigh_by_block(bettor: Bettor) -> bool:
    """Take the loaded block's counts as the weights. False if nothing can be bet at them."""
    counts, weights = bettor.history.counts, bettor.at_block.weights
    for arm in range(len(weights)):
        count = counts[bettor.block, arm] - counts[bettor.block - 1, arm]
        weights[arm] = count * bettor.precision[arm]
        if weights[arm] == 0.0 and bettor.at_block.has_design:
            weights[arm] = RIDGE
    mark_stale(bettor.at_block)
    return is_informative(bettor.at_block)


@kernel
def project_forecast(bettor: Bettor, piece: int) -> float:
    """The growth of the log wealth at `at_block`, if the forecast is true. `p` has the bet."""
    return _project(bettor, bettor.at_block, bettor.forecast_means, bettor.forecast_theta, piece)


@kernel
def outcome(bettor: Bettor, piece: int) -> float:
    """The logarithm of the factor that the loaded block gives a bet on the forecast."""
    if not 0.0 < project_forecast(bettor, piece) < math.inf:
        return 0.0
    p = bettor.p
    # If the projection's value is under the sum of its terms, the point is not quite the closest.
    terms = 0.0
    for i in range(p.size):
        terms += p.weights[p.arms[i]] * p.gradient[i]
    error = max(terms - p.value, 0.0)
    if not error <= PROJECTION_ERROR * terms:
        return 0.0
    log_factor = _by_stakes(bettor) if bettor.follows_spread else _by_likelihood(bettor)
    log_factor -= PROJECTION_ERROR * terms + 2.0 * math.sqrt(terms * error) + rounding_charge(p)
    # By Hölder's inequality, m factors of one pull are fair together if each has the power 1/m.
    log_factor /= overlap_of_reply(bettor.dependence, p)
    return log_factor if log_factor < math.inf else -math.inf


@kernel
def _by_likelihood(bettor: Bettor) -> float:
    """The block's log-likelihood ratio of the forecast to its projection."""
    p = bettor.p
    log_ratio = 0.0
    for i in range(p.size):
        arm = p.arms[i]
        count, mean, _ = totals_of_block(bettor.history, bettor.block, arm)
        if count > 0.0:
            under_piece = divergence(p.model, arm, mean, p.point[i])
            under_forecast = divergence(p.model, arm, mean, p.mu[arm])
            log_ratio += count * (under_piece - under_forecast)
    return log_ratio


@kernel
def _by_stakes(bettor: Bettor) -> float:
    """A lower bound on Σ log(1 + a·(X − y)) over the block, with a = precision·(m − y), scaled."""
    p, rewards = bettor.p, bettor.history.tally.family
    # Only a factor that is the same for every arm keeps the bet fair.
    scale = 1.0
    for i in range(p.size):
        arm = p.arms[i]
        if p.weights[arm] > 0.0 and not is_quadratic(rewards, arm):
            gap = p.mu[arm] - p.point[i]
            stake = gap * bettor.precision[arm]
            loss = stake * (p.point[i] - _losing_end(rewards, arm, stake))
            scale = min(scale, 1.0 / (1.0 + stake * gap), MOST_AT_RISK / max(loss, MOST_AT_RISK))
    log_factor = 0.0
    for i in range(p.size):
        arm = p.arms[i]
        count, mean, squares = totals_of_block(bettor.history, bettor.block, arm)
        stake = scale * (p.mu[arm] - p.point[i]) * bettor.precision[arm]
        if is_quadratic(rewards, arm):
            log_factor += count * stake * (mean - p.point[i] - 0.5 * stake / rewards.scale[arm])
        elif count > 0.0:
            worst = _losing_end(rewards, arm, stake)
            log_factor += least_log_factor(stake, p.point[i], count, mean, squares, worst)
    return log_factor


@inline
def _losing_end(rewards: CompiledFamily, arm: int, stake: float) -> float:
    return low_of(rewards, arm) if stake > 0.0 else high_of(rewards, arm)
