"""What a dual vector proves about a convex set, checked with no trust in where it came from.

The set is {λ: b − Aλ − Ev lies in the cones, for some v}. If y lies in the dual cones and Eᵀy = 0,
then every λ of the set obeys (Aᵀy)·λ ≤ y·b. If Aᵀy = 0 too and y·b < 0, the set is empty.
docs/guarantee.md, under "What is verified", says how rounding is treated.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from purex.arrays import Floats
from purex.projection.constraints.cones import ROUNDING, Flags
from purex.projection.constraints.forms import ConeForm

#: A sum counts as zero only if it is under this fraction of the sum of its terms' sizes. It is
#: then exactly zero for constraints whose coefficients differ from those given by that fraction.
CANCELLED = 1e-13
#: What is left of such a sum is charged at this multiple of the size of the solver's own variables.
LEFTOVER_FACTOR = 2.0
# y·b counts as negative only if it is under minus this fraction of the sum of its terms' sizes.
_CLEARLY_NEGATIVE = 10 * CANCELLED


@dataclass(frozen=True)
class HalfSpace:
    """{λ: normal·(λ − centre) ≤ level}. It holds the whole set."""

    normal: Floats
    level: float
    #: How much of `level` is an allowance for rounding.
    allowance: float


def half_space_from(
    form: ConeForm, dual: Floats, unused: Flags, centre: Floats, extra: Floats
) -> HalfSpace:
    """The half-space that a dual vector proves, which leaves out the `unused` coordinates of λ.

    `extra` is the size of the auxiliary variables, at which the leftover rounding is charged.
    """
    dual = _made_valid(form, dual, unused)
    sizes = np.abs(dual)
    normal = dual @ form.on_lam
    level = dual @ (form.bound - form.on_lam @ centre)
    terms = np.abs(form.bound) + abs(form.on_lam) @ np.abs(centre) + abs(form.on_extra) @ extra
    leftover = np.abs(dual @ form.on_extra) @ extra + np.abs(normal * centre)[unused].sum()
    allowance = float(ROUNDING * (sizes @ terms) + LEFTOVER_FACTOR * leftover)
    normal[unused] = 0.0
    return HalfSpace(normal, float(level) + allowance, allowance)


def proves_empty(form: ConeForm, dual: Floats) -> bool:
    """Whether a dual vector shows that no point obeys the constraints."""
    dual = _made_valid(form, dual, np.ones(form.on_lam.shape[1], dtype=bool))
    return bool(dual @ form.bound < -_CLEARLY_NEGATIVE * (np.abs(dual) @ np.abs(form.bound)))


def force_into_duals(form: ConeForm, dual: Floats) -> None:
    """Change a vector in place so that it lies in the dual of each block's cone."""
    inequalities = dual[form.n_equalities : form.n_linear]
    np.maximum(inequalities, 0.0, out=inequalities)
    for cone in form.cones:
        cone.force_into_dual(dual[cone.rows])


def _made_valid(form: ConeForm, dual: Floats, unused: Flags) -> Floats:
    """A vector of the dual cones in which the auxiliary variables and `unused` coordinates cancel.

    Every block that holds a variable which fails to cancel is given up. That only enlarges the set,
    and at worst leaves the zero vector, which proves nothing.
    """
    dual = dual.copy() if np.isfinite(dual).all() else np.zeros(len(dual))
    force_into_duals(form, dual)
    on_lam = abs(form.on_lam)
    on_extra = abs(form.on_extra)
    while True:
        sizes = np.abs(dual)
        lam_left = unused & ~(np.abs(dual @ form.on_lam) <= CANCELLED * (sizes @ on_lam))
        extra_left = ~(np.abs(dual @ form.on_extra) <= CANCELLED * (sizes @ on_extra))
        if not (lam_left.any() or extra_left.any()):
            return dual
        holds_one = (on_lam @ lam_left + on_extra @ extra_left) > 0
        dual[np.isin(form.block_of_row, form.block_of_row[holds_one])] = 0.0
