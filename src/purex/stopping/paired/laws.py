"""What the families say of each arm's scores, which sets the kind of bet."""

from __future__ import annotations

import numpy as np

from purex.arrays import Floats, Ints, ints
from purex.families import Family
from purex.families.mixed import members_of
from purex.native.structs import Struct

#: These are the kinds of bet, by what is known of the excess.
BOUNDED = 0
KNOWN_SPREAD = 1
UNKNOWN_SPREAD = 2


class Laws(Struct):
    """What is known of each arm's scores."""

    kinds: Ints
    lows: Floats  # These two are zero for a Gaussian arm.
    highs: Floats
    spreads: Floats


def new_laws(families: Family, n_arms: int) -> Laws:
    kinds, lows, highs = ints(n_arms), np.zeros(n_arms), np.zeros(n_arms)
    spreads = families.scales(n_arms) ** -0.5
    for family, arms in members_of(families, n_arms):
        if family.divergence_name == "bernoulli":
            lows[arms], highs[arms] = family.low, family.high
            spreads[arms] = (family.high - family.low) / 2
        elif family.estimates_variance:
            kinds[arms], spreads[arms] = UNKNOWN_SPREAD, 0.0
        else:
            kinds[arms] = KNOWN_SPREAD
    return Laws(kinds=kinds, lows=lows, highs=highs, spreads=spreads)


def neutral_means(laws: Laws) -> Floats:
    """A mean for each arm before it has a score: the middle of its range, or else zero."""
    return np.asarray(laws.lows / 2 + laws.highs / 2)
