"""A check of the family: each arm's sample variance against the variance that the family allows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from purex.estimation.totals import Totals
from purex.families import Family
from purex.families.distributions import distribution_of

# However many rewards there are, a variance up to this multiple of the family's is tolerated.
_TOLERATED_RATIO = 1.25
# The ratio from n rewards may exceed that by this over √n. Its standard error is √(2/n) for normal
# rewards and √(8/n) for exponential ones, so the allowance is at least four standard errors.
_NOISE_ALLOWANCE = 12
# An arm with fewer informative rewards than this says too little about its variance to be checked.
_FEWEST_REWARDS = 5


def spread_warnings(totals: Totals, family: Family, names: Sequence[str]) -> tuple[str, ...]:
    """A sentence if an arm's rewards vary far more than the family allows; otherwise nothing."""
    distribution = distribution_of(family)
    if distribution.limits_variance or family.estimates_variance:
        return ()
    variances = totals.variances()
    allowed = distribution.variance(totals.means) / family.scales(len(names))
    informative = distribution.informative_rewards(totals.counts, totals.means)
    with np.errstate(all="ignore"):
        excess = variances / allowed / (_TOLERATED_RATIO + _NOISE_ALLOWANCE / np.sqrt(informative))
    too_wide = (informative >= _FEWEST_REWARDS) & (excess > 1)
    too_wide &= [not distribution.of_arm(arm).limits_variance for arm in range(len(names))]
    if not too_wide.any():
        return ()
    arm = int(np.where(too_wide, excess, 0).argmax())
    return (
        f"The rewards of arm {names[arm]} have the variance {variances[arm]:.3g}, where "
        f"the family allows {allowed[arm]:.3g}. The guarantee does not hold for such rewards.",
    )
