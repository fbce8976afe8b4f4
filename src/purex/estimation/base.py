"""What the engine may ask of an estimator, whatever ties the arms' means together."""

from __future__ import annotations

import math

from purex.arrays import Floats, Matrix
from purex.estimation.tally import Tally
from purex.native.callbacks import Callback
from purex.native.kernels import inline
from purex.native.structs import Struct
from purex.projection.workspace import Projection


class Estimator(Struct):
    """The model that best explains the tally, and that model's fit to the domain.

    `independent.py`, `linear.py` and `logistic.py` each fill in the three callbacks, and
    `domain_fit.py` says when they run. Without features, `theta` and `inverse` are empty.
    """

    tally: Tally
    p: Projection

    # The estimate, which ignores the domain.
    means: Floats
    theta: Floats
    inverse: Matrix  # Of the design matrix at the counts.
    ready: bool  # It is false while the counts leave the model undetermined.
    pools_arms: bool  # One reward moves every arm's mean, and rounding builds up between refits.
    is_dear: bool  # It has no cheap update, so it is refitted only as the samples grow.

    # The closest model of the domain. With no domain, these are the estimate's own arrays.
    fitted_means: Floats
    fitted_theta: Floats
    fitted_model: Floats  # Whichever of those two a structure's methods take.

    update: Callback  # Takes an arm, and updates the estimate for `reward`, which is in the tally.
    reward: float
    refit: Callback  # Computes the estimate from the tally alone.
    take_fit: Callback  # Sets the fitted model to the closest point in `p`.

    version: int  # It changes whenever the fitted model may have.


@inline
def set_inputs_at_counts(estimator: Estimator, from_fit: bool) -> None:
    """Ask for the closest point to the estimate, or to its fit, with the counts as weights."""
    p = estimator.p
    p.weights = estimator.tally.counts
    p.inverse = estimator.inverse
    p.cutoff = math.inf
    p.mu = estimator.fitted_means if from_fit else estimator.means
    p.theta = estimator.fitted_theta if from_fit else estimator.theta
