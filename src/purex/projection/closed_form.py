"""How a structure hands the engine a compiled projection."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from purex.projection.workspace import Projection


class Comparisons(NamedTuple):
    """A promise that lowers the stopping threshold.

    Each piece is one comparison: of two arms (`arms` = 2, by `swap`) or of an arm with a level
    (`arms` = 1). And for every true model there are `count` comparisons, true in that model, such
    that every wrong answer has one of them as a piece. Best arm has K − 1: the best against each.
    """

    count: int  # type: ignore[assignment]
    arms: int


@dataclass(frozen=True, kw_only=True)
class ClosedForm:
    """A compiled projection and the data it reads."""

    #: A kernel `project(p, piece)`; `piece` indexes `p.rows`.
    project: Callable[[Projection, int], None]
    #: For an answer, a table of integers with one row for each piece, in the order of `pieces`.
    rows: Callable[[Any], Any]
    #: Reach the kernel as `p.constants` (a list of numbers) and `p.data` (a table of numbers).
    constants: Any = ()
    data: Any = ((),)
    comparisons: Comparisons | None = None
    #: Whether, for `p.mu` outside the domain, the kernel still projects exactly on some convex set
    #: that holds the piece. If not, the constraints are solved there.
    valid_outside_domain: bool = False
    #: A kernel `widen(p, 0)` that enlarges the domain until it holds `p.mu`, by writing to
    #: `p.constants`. It returns 1 if the domain grew since its last call, −1 if it shrank, else 0.
    widen: Callable[[Projection, int], int] | None = None
