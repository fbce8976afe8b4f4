"""Which directions of θ the arms can see, whatever each feature's unit and origin."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from purex.arrays import Floats, Matrix
from purex.errors import InputError

# Singular values, relative to the largest. Under the first, a direction counts as unseen. Under the
# second, the design matrix, which squares it, has no digits left for that direction.
_UNSEEN = 1e-11
_USABLE = 1e-7
# A vector has a part in an unseen direction if that part is over this fraction of its size.
_DIRECTION_ERROR = 1e-10
# A feature takes no part in an unseen direction if its entry is under this, which is rounding. The
# entry's error is then no larger, or a small feature's error would hide a large feature's part.
_NO_PART = 1e-14
# A sum of features is clearly not zero if it is over this fraction of its terms' sizes.
_CLEAR_CONSTANT = 1e-4


@dataclass(frozen=True)
class Directions:
    """The size of each feature, and a row for each direction of θ that no arm sees."""

    sizes: Floats
    hidden: Matrix
    #: A bound on the error in each entry of `hidden`.
    error: Matrix


def directions_of(features: Matrix) -> Directions:
    """Raises InputError if some direction is seen, but too faintly for a fit to be trusted."""
    dimension = features.shape[1]
    sizes = np.abs(features).max(axis=0)
    used = sizes > 0
    sizes[~used] = 1.0
    singular, basis = _decompose(features[:, used] / sizes[used])
    rank = int((singular > _USABLE).sum())
    if max((singular > _UNSEEN).sum(), _rank_once_centred(features[:, used])) > rank:
        raise InputError(
            "The features are too near collinear to fit. Centre and rescale them: for a time or a "
            "year, subtract its average before taking powers. Drop any that the others determine."
        )
    # A feature that is zero for every arm is an unseen direction exactly.
    exact = np.eye(dimension)[~used]
    computed = np.zeros((len(basis) - rank, dimension))
    computed[:, used] = basis[rank:] / sizes[used]
    takes_part = np.abs(computed * sizes) > _NO_PART
    error = np.where(takes_part, _DIRECTION_ERROR, _NO_PART) * used / sizes
    return Directions(sizes, np.vstack([computed, exact]), np.vstack([error, 0 * exact]))


def _rank_once_centred(features: Matrix) -> int:
    """The rank of the differences between the arms, together with one arm's own features.

    That equals the rank of the features, but a large offset cannot hide a small difference in it.
    """
    differences = features - features[0]
    sizes = np.abs(features).max(axis=0)
    spreads = np.abs(differences).max(axis=0)
    varies = spreads > 4 * np.finfo(np.float64).eps * sizes
    if not varies.any():
        return 1
    singular, basis = _decompose(differences[:, varies] / spreads[varies])
    rank = int((singular > _UNSEEN).sum())
    # The arm's own features add one if some feature, or some sum of them, is a constant but not 0.
    level = basis[rank:] / spreads[varies]
    constants = np.abs(level @ features[0, varies]) / (np.abs(level) @ sizes[varies])
    return rank + int(not varies.all() or (constants > _CLEAR_CONSTANT).any())


def _decompose(matrix: Matrix) -> tuple[Floats, Matrix]:
    """The singular values over the largest, and all the right singular vectors."""
    _, singular, basis = np.linalg.svd(np.linalg.qr(matrix, mode="r"))
    return singular / singular[0], basis
