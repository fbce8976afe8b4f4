"""How a structure hands the engine a compiled projection."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from purex.errors import StructureError
from purex.projection.workspace import Projection


class Comparisons(NamedTuple):
    """A promise that each piece is one comparison, which lowers the stopping threshold.

    Attributes
    ----------
    count
        For every true model there are this many comparisons, true in that model, such that every
        wrong answer has one of them as a piece. Best arm has K − 1: the best against each other.
    arms
        2 if each piece compares two arms, by `swap`; 1 if it compares an arm with a level.

    Examples
    --------
    >>> import purex
    >>> purex.BestArm(5).closed_form().comparisons
    Comparisons(count=4, arms=2)
    """

    count: int  # type: ignore[assignment]
    arms: int


@dataclass(frozen=True, kw_only=True)
class ClosedForm:
    """A compiled projection and the data it reads. A structure's `closed_form` returns one.

    Attributes
    ----------
    project
        A kernel `project(p, piece)`, where `p` is a `Projection` and `piece` indexes `p.rows`.
    rows
        For an answer, a table of integers with one row for each piece, in the order of `pieces`.
    row
        In place of `rows`: for an answer and the label of a piece, that piece's row. One answer's
        rows must be of one length. This lets the kernel serve pieces that come on demand, for
        which the three promises below are ignored, and there can be no `widen`.
    constants
        A list of numbers, which the kernel reads as `p.constants`.
    data
        A table of numbers, which the kernel reads as `p.data`.
    comparisons
        The promise that each piece is one comparison, if the structure can make it.
    shared_pieces
        A promise that lowers the threshold of "betting" where pieces are not comparisons. A label
        names the same set under every answer. For every true model there are this many pieces,
        which hold that model, such that every wrong answer has one of them.
    valid_outside_domain
        Whether, for `p.mu` outside the domain, the kernel still projects exactly on some convex
        set that holds the piece. If not, the constraints are solved there.
    widen
        A kernel `widen(p, 0)` that enlarges the domain until it holds `p.mu`, by writing to
        `p.constants`. It returns 1 if the domain grew since its last call, −1 if it shrank, and
        otherwise 0.

    Examples
    --------
    >>> import purex
    >>> from purex.compiled import ClosedForm, kernel, swap
    >>> @kernel
    ... def pool(p, piece):
    ...     swap(p, p.rows[piece, 0], p.rows[piece, 1], 0.0)
    >>> class BetterOfTwo(purex.BestArm):
    ...     def closed_form(self):
    ...         return ClosedForm(project=pool, rows=lambda best: [(best, 1 - best)])
    >>> BetterOfTwo(2).project(0, 1, weights=[1, 1], mu=[1, 0]).tolist()
    [0.5, 0.5]
    """

    project: Callable[[Projection, int], None]
    rows: Callable[[Any], Any] | None = None
    row: Callable[[Any, Any], Any] | None = None
    constants: Any = ()
    data: Any = ((),)
    comparisons: Comparisons | None = None
    shared_pieces: int | None = None
    valid_outside_domain: bool = False
    widen: Callable[[Projection, int], int] | None = None

    def __post_init__(self) -> None:
        if (self.rows is None) == (self.row is None):
            raise StructureError("A ClosedForm needs either rows or row, and not both.")
