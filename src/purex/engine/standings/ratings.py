"""Bradley-Terry ratings from the totals of duels (docs/guarantee.md, "A logistic link")."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from purex import limits
from purex.arrays import Floats, Ints, Matrix
from purex.engine.diagnostics.connection import rating_connection_warnings
from purex.engine.diagnostics.misfit import rating_misfit_warnings
from purex.estimation.duels import duel_features, groups_of
from purex.estimation.totals import Totals
from purex.families.divergence import compile_family
from purex.native.callbacks import bind, run_kernel
from purex.native.kernels import kernel
from purex.projection.likelihood import fit, measure, precision_for, take_rewards
from purex.projection.linked import Linked, least_loss, new_linked, quadratic_workspace
from purex.projection.workspace import Projection, half_space, new_projection
from purex.stopping.mixture.logistic import new_spreads, regret_of_mixture
from purex.structure import (
    DUELS,
    Structure,
    count_items,
    defines_method,
    layout_of,
    link_of,
    name_items,
)

#: One unit of log odds is this many Elo points, and the average item has the second number.
ELO_PER_UNIT = 400 / math.log(10)
AVERAGE_ELO = 1000.0
# The prior is so wide that it matters only for an item that has never lost, or never won.
_PRIOR_SPREAD = 20.0
# With more items than this, the intervals would take many seconds.
_MOST_ITEMS_WITH_INTERVALS = 100
# An end that is further than this from the rating is taken to be infinite.
_FURTHEST = 40.0
# The search for an end aims this far past it, and accepts a point that is twice as far past.
_OVERSHOOT = 0.002
_MOST_TRIES = 20
_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Ratings:
    """Each item's rating θ, under the model that a beats b with the log odds θ[a] − θ[b].

    Ratings are measured from the average of the items that have had a duel. The others have NaN.

    Attributes
    ----------
    values
        The most likely ratings. A very wide prior keeps them finite if an item has never lost.
    standard_errors
        The usual ones, from the curvature of the likelihood. They are approximate, are for one look
        at one item, and count a draw as if it were as noisy as a win or a loss.
    intervals
        A row (low, high) for each item. If the model is true, all hold at all times with
        probability 1 − δ. That makes them several standard errors wide, and wider with more items.
        With over 100 items they are infinite.
    groups
        A number for each item. Two items have the same just when a chain of duels joins them.
        Ratings of different groups cannot be compared.
    warnings
        A sentence if the duels contradict the model, and one if they do not connect. They are about
        the ratings; what bears on the verdict is in the result's own `warnings`.

    Examples
    --------
    >>> import purex
    >>> experiment = purex.Experiment(purex.BradleyTerry(2))
    >>> experiment.add_summary(0, n=1000, mean=0.64)
    >>> experiment.result().ratings.elo().values.round().tolist()
    [1050.0, 950.0]
    """

    values: Floats
    standard_errors: Floats
    intervals: Matrix
    groups: Ints
    warnings: tuple[str, ...] = ()

    def elo(self) -> Ratings:
        """The same ratings on the Elo scale, where the average item has 1,000.

        Returns
        -------
        Ratings
            A lead of 400 points means odds of ten to one.
        """
        return Ratings(
            AVERAGE_ELO + ELO_PER_UNIT * self.values,
            ELO_PER_UNIT * self.standard_errors,
            AVERAGE_ELO + ELO_PER_UNIT * self.intervals,
            self.groups,
            self.warnings,
        )


def ratings_of(
    structure: Structure, totals: Totals, delta: float, names: Sequence[str]
) -> Ratings | None:
    """The ratings, if the arms are single duels of not too many items, and some have rewards."""
    if layout_of(structure) != DUELS or defines_method(structure, "actions"):
        return None
    n_items, n_arms = count_items(structure), structure.n_arms
    if n_items > limits.MAX_RATED_ITEMS or not totals.counts.any():
        return None
    features = duel_features(n_items)
    family = compile_family(structure.family, n_arms, features)
    if family.is_mixed or not math.isfinite(family.high - family.low) or (family.scale != 1).any():
        return None
    p = new_projection(family)
    quadratic = quadratic_workspace(p)
    quadratic.constants = np.zeros(1)
    linked = new_linked(p, quadratic, bind(_project_past_level, quadratic))
    likelihood = linked.likelihood
    means = np.nan_to_num(totals.means)
    take_rewards(likelihood, totals.counts, means)
    if not fit(likelihood, precision_for(likelihood, _PRIOR_SPREAD)):
        return None
    measure(likelihood)
    theta, least = likelihood.theta.copy(), likelihood.loss

    has_played = totals.counts @ np.abs(features) > 0
    contrasts = np.eye(n_items) - has_played / has_played.sum()
    directions = contrasts @ likelihood.inverse
    errors = np.sqrt(np.abs((directions * contrasts).sum(axis=1)))
    groups = groups_of(n_items, totals.counts)
    intervals = np.tile([-math.inf, math.inf], (n_items, 1))
    if n_items <= _MOST_ITEMS_WITH_INTERVALS and np.ptp(groups[has_played]) == 0:
        enough = regret_of_mixture(likelihood, new_spreads(), theta) - math.log(delta)
        for item in np.flatnonzero(has_played):
            for side, sign in enumerate((-1.0, 1.0)):
                quadratic.normal[:] = sign * contrasts[item]
                intervals[item, side] = sign * _end(linked, theta, errors[item], least, enough)
    blank = np.where(has_played, 0.0, math.nan)
    aside = "" if link_of(structure) else " The verdict does not rest on them."
    misfits = rating_misfit_warnings(family, totals.counts, means, delta, names)
    items = name_items(structure, names)
    gaps = rating_connection_warnings(groups, has_played, totals.counts.sum(), items)
    warnings = (*(misfit + aside for misfit in misfits), *gaps)
    values = contrasts @ theta + blank
    return Ratings(values, errors + blank, intervals + blank[:, None], groups, warnings)


@kernel
def _project_past_level(p: Projection, _: int) -> None:
    half_space(p, p.constants[0])


def _end(linked: Linked, theta: Floats, error: float, least: float, enough: float) -> float:
    """A level of the normal beyond which the verified loss is `enough`; or else infinity."""
    centre = float(linked.quadratic.normal @ theta)
    needed = enough - least
    distance = min(error * math.sqrt(2 * needed), _FURTHEST)
    found = math.inf
    linked.likelihood.theta[:] = theta
    power, last = 2.0, None
    for _ in range(_MOST_TRIES):
        linked.quadratic.constants[0] = centre + distance
        share = (run_kernel(least_loss, linked, 0, _TOLERANCE) - least) / needed
        if share > 1.0:
            found = min(found, centre + distance)
        if 1.0 < share < 1.0 + 2 * _OVERSHOOT or (share <= 1.0 and distance == _FURTHEST):
            break
        # The loss rises about as a power of the distance, which the last two tries estimate.
        share = max(share, _OVERSHOOT)
        if last is not None and last[0] != distance:
            power = max(math.log(share / last[1]) / math.log(distance / last[0]), 1.0)
        last = distance, share
        distance = min(distance * ((1.0 + _OVERSHOOT) / share) ** (1 / power), _FURTHEST)
    return found
