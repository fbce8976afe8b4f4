"""Calling a projector's callback from compiled code."""

from __future__ import annotations

from purex.arrays import IntTable
from purex.native.callbacks import Callback, call, invoke
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.projection.workspace import Projection, clear


class NotANumberError(Exception):
    """A projection gave no usable value. `run_projecting` adds the piece's name."""


class EmptyDomainError(Exception):
    """No model obeys the domain. `run_projecting` adds the structure's name."""


class BrokenPromiseError(Exception):
    """A closed form moved more arms than it promised. `run_projecting` adds the piece's name."""


@inline
def project(p: Projection, callback: Callback, piece: int) -> float:
    """The value of a piece, for the inputs in `p`. The whole reply is left in `p`."""
    clear(p)
    p.piece = piece
    call(callback, piece)
    if not p.value >= 0.0:
        raise NotANumberError
    return p.value


@kernel
def project_once(p: Projection, callback: Callback, piece: int) -> float:
    """`project`, for Python to enter."""
    return project(p, callback, piece)


class Switch(Struct):
    """The state of a callback that passes each piece on to a callback of its own."""

    targets: IntTable  # Row i holds the function and the state of the callback of piece i.


@kernel
def dispatch(switch: Switch, piece: int) -> None:
    """Project on a piece with its own callback."""
    invoke(switch.targets[piece, 0], switch.targets[piece, 1], piece)
