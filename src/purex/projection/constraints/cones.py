"""The curved cones that cvxpy compiles to: their duals, and the linear maps that preserve them.

Each object stands for consecutive rows of a conic form. The maps let `frame.py` bring a cone's
numbers near one without changing the set that it describes.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import clarabel
import numpy as np
from numpy.typing import NDArray

from purex.arrays import Floats

#: A generous bound on the relative rounding error of a few arithmetic operations.
ROUNDING = 4 * float(np.finfo(np.float64).eps)
#: This keeps a divisor from being zero, and is too small to change any other.
TINY = 1e-300
# A quantity is treated as fixed if it is this many times larger than its change in one step.
_STEADY = 10.0

#: Off-diagonal entries of a linear map on the rows, each as (row, column, value).
Entries = list[tuple[int, int, float]]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class CurvedCone:
    """What the certificate and the frame need of a cone. Array arguments hold only its own rows."""

    first: int
    size: int

    @property
    def rows(self) -> slice:
        return slice(self.first, self.first + self.size)

    def for_clarabel(self) -> Any:
        """Clarabel's description of the cone."""
        raise NotImplementedError

    def force_into_dual(self, dual: Floats) -> None:
        """Change a vector in place, by little, until rounding cannot leave it outside the dual."""
        raise NotImplementedError

    def shear(self, slack: Floats, change: Floats) -> Entries:
        """A map that puts the origin at `slack`, whose rows vary by about `change`."""
        return []

    def scales(self, sizes: Floats, varies: Flags) -> tuple[Floats, Entries]:
        """A divisor for each row, given their sizes, and the map that must follow the division.

        `varies` marks the rows that are not constants.
        """
        raise NotImplementedError


@dataclass(frozen=True)
class PowerCone(CurvedCone):
    """Π s_i^α_i ≥ ‖the other rows‖, where the exponents α sum to one."""

    exponents: tuple[float, ...]

    def for_clarabel(self) -> Any:
        if self.size == 3:
            return clarabel.PowerConeT(self.exponents[0])
        return clarabel.GenPowerConeT(list(self.exponents), 1)

    def force_into_dual(self, dual: Floats) -> None:
        # The dual cone is Π (y_i/α_i)^α_i ≥ ‖the other rows‖.
        n_bases = len(self.exponents)
        dual[:n_bases] = np.maximum(dual[:n_bases], 0.0)
        bases = zip(dual[:n_bases].tolist(), self.exponents, strict=True)
        reach = math.prod((base / alpha) ** alpha for base, alpha in bases) * (1 - ROUNDING)
        length = math.hypot(*dual[n_bases:].tolist())
        if length > reach:
            dual[n_bases:] *= reach / length

    def scales(self, sizes: Floats, varies: Flags) -> tuple[Floats, Entries]:
        n_bases = len(self.exponents)
        exponents = np.array(self.exponents)
        rest = float(sizes[n_bases:].max(initial=0.0))
        bases = np.where(sizes[:n_bases] > 0, sizes[:n_bases], rest or 1.0)
        mean = float(np.prod(bases**exponents))
        if rest > mean:
            # To hold the other rows the bases must grow, and only those that vary can.
            growing = varies[:n_bases] if varies[:n_bases].any() else ~varies[:n_bases]
            bases[growing] *= (rest / mean) ** (1 / exponents[growing].sum())
            mean = float(np.prod(bases**exponents))
        return np.append(bases, np.full(self.size - n_bases, mean)), []


@dataclass(frozen=True)
class SecondOrderCone(PowerCone):
    """The rotated form p·q ≥ ‖x‖², whose rows are p, q and then x.

    cvxpy writes x² ≤ t as ‖(t − 1, 2x)‖ ≤ t + 1, in which the 1 is lost once t is large. The sum
    and the difference of those first two rows keep t and 1 apart, so each can have its own scale.
    """

    exponents: tuple[float, ...] = (0.5, 0.5)

    def for_clarabel(self) -> Any:
        return clarabel.SecondOrderConeT(self.size)

    def shear(self, slack: Floats, change: Floats) -> Entries:
        # For any vector c, (p − 2c·x + ‖c‖²q)·q − ‖x − cq‖² equals p·q − ‖x‖². With c = x/q at the
        # slack, the first factor is the distance inside the tangent plane there.
        steadiness = slack[:2] / np.maximum(change[:2], ROUNDING * np.abs(slack[:2]) + TINY)
        base = int(steadiness.argmax())
        if steadiness[base] < _STEADY:
            return []
        slopes = slack[2:] / slack[base]
        kept = self.first + base
        tangent = self.first + 1 - base
        entries = [(tangent, kept, float(slopes @ slopes))]
        for row, slope in enumerate(slopes.tolist(), self.first + 2):
            entries += [(tangent, row, -2 * slope), (row, kept, -slope)]
        return entries


@dataclass(frozen=True)
class ExponentialCone(CurvedCone):
    """y·exp(x/y) ≤ z, for the rows x, y and z."""

    def for_clarabel(self) -> Any:
        return clarabel.ExponentialConeT()

    def force_into_dual(self, dual: Floats) -> None:
        # The dual cone is v ≥ u·(1 + log(−w/u)) with u < 0 < w, and its closure.
        u, v, w = dual.tolist()
        if u < 0 < w:
            logarithm = math.log(w) - math.log(-u)
            margin = ROUNDING * (1 + abs(math.log(w)) + abs(math.log(-u)))
            dual[1] = max(v, u * (1 + logarithm - margin))
        else:
            dual[:] = 0.0, max(v, 0.0), max(w, 0.0)

    def scales(self, sizes: Floats, varies: Flags) -> tuple[Floats, Entries]:
        # Dividing z by e^k keeps the cone if k·y is taken from x.
        y = float(sizes[1] or sizes[0] or 1.0)
        z = float(sizes[2]) or y
        return np.array([y, y, z]), [(self.first, self.first + 1, math.log(y) - math.log(z))]


@dataclass(frozen=True)
class SemidefiniteCone(CurvedCone):
    """A symmetric matrix's upper triangle by columns, with √2 on the entries off the diagonal."""

    order: int

    def for_clarabel(self) -> Any:
        return clarabel.PSDTriangleConeT(self.order)

    def force_into_dual(self, dual: Floats) -> None:
        # The cone is its own dual. Eigenvalues are judged at a unit diagonal, where they are exact
        # to rounding whatever the scale of each row.
        row, column = np.tril_indices(self.order)
        on_diagonal = row == column
        roots = np.sqrt(np.maximum(dual[on_diagonal], 0.0))
        products = roots[row] * roots[column]
        dual[products == 0] = 0.0
        matrix = np.eye(self.order)
        entries = dual / np.where(products > 0, products, 1.0) / math.sqrt(2)
        matrix[row, column] = np.where(on_diagonal, 1.0, entries)
        shortfall = self.order * ROUNDING - np.linalg.eigvalsh(matrix, UPLO="L")[0]
        dual[~on_diagonal] /= 1 + max(shortfall, 0.0)

    def scales(self, sizes: Floats, varies: Flags) -> tuple[Floats, Entries]:
        row, column = np.tril_indices(self.order)
        diagonal = sizes[row == column]
        roots = np.sqrt(np.where(diagonal > 0, diagonal, sizes.max() or 1.0))
        # To hold an entry that is too large for them, the diagonal entries that vary must grow.
        excess = max(float((sizes / (roots[row] * roots[column])).max()) / math.sqrt(2), 1.0)
        growing = varies[row == column]
        if growing.all() or not growing.any():
            roots *= math.sqrt(excess)
        else:
            roots[growing] *= excess
        return roots[row] * roots[column], []


def cones_of(dims: Any) -> tuple[CurvedCone, ...]:
    """The curved cones in cvxpy's order, which puts them after the linear rows."""
    cones: list[CurvedCone] = []

    def next_row() -> int:
        return cones[-1].rows.stop if cones else int(dims.zero + dims.nonneg)

    for size in dims.soc:
        cones.append(SecondOrderCone(next_row(), size))
    for order in dims.psd:
        cones.append(SemidefiniteCone(next_row(), order * (order + 1) // 2, order))
    for _ in range(dims.exp):
        cones.append(ExponentialCone(next_row(), 3))
    for alpha in dims.p3d:
        cones.append(PowerCone(next_row(), 3, (float(alpha), 1 - float(alpha))))
    for alphas in getattr(dims, "pnd", ()):
        cones.append(PowerCone(next_row(), len(alphas) + 1, tuple(map(float, alphas))))
    return tuple(cones)
