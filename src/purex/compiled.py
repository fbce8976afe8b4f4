"""What a compiled closed form is written with.

    @kernel
    def project(p, piece):
        swap(p, p.rows[piece, 0], p.rows[piece, 1], 0.0)

A structure returns `ClosedForm(project=project, rows=...)` from its `closed_form` method.
"""

from purex.families.divergence import divergence, high_of, is_quadratic, low_of, variance
from purex.native.kernels import kernel
from purex.projection.closed_form import ClosedForm, Comparisons
from purex.projection.pooling import surpass
from purex.projection.workspace import Projection, clear, half_space, move, swap

__all__ = [
    "ClosedForm",
    "Comparisons",
    "Projection",
    "clear",
    "divergence",
    "half_space",
    "high_of",
    "is_quadratic",
    "kernel",
    "low_of",
    "move",
    "surpass",
    "swap",
    "variance",
]
