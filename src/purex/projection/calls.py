"""Calling a projector's hook from compiled code."""

from __future__ import annotations

from purex.arrays import IntTable
from purex.native.callbacks import Callback, call, invoke
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.projection.workspace import Projection, clear


class NotANumberError(Exception):
    """A projection gave no usable value. `run_kernel` turns this into an error that names it."""


class EmptyDomainError(Exception):
    """No model obeys the domain. `run_kernel` adds the structure's name."""


class BrokenPromiseError(Exception):
    """A closed form moved more arms than it promised. `run_kernel` adds the structure's name."""


@inline
def project(p: Projection, hook: Callback, piece: int) -> float:
    """The value of a piece, for the question in `p`. The closest point is left in `p`."""
    clear(p)
    p.piece = piece
    call(hook, piece)
    if not p.value >= 0.0:
        raise NotANumberError
    return p.value


@kernel
def project_once(p: Projection, hook: Callback, piece: int) -> float:
    """`project`, for Python to enter."""
    return project(p, hook, piece)


class Switch(Struct):
    targets: IntTable  # the function and state of each piece's own hook


@kernel
def dispatch(switch: Switch, piece: int) -> None:
    invoke(switch.targets[piece, 0], switch.targets[piece, 1], piece)
