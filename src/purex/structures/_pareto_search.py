"""The search for the pieces of a Pareto set whose value is under a limit.

An outsider has a piece for each way to pick, for every member, an objective on which to beat it.
The value is a sum over the objectives, and each pick can only raise it. So a partial choice bounds
all its completions from below. The search branches on the member whose cheapest pick is dearest.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from purex.arrays import Floats, Ints, IntTable, Matrix, ints
from purex.compiled import Projection, clear, kernel, surpass
from purex.native.kernels import inline
from purex.native.structs import Struct

#: An item, and the arms that it passes by epsilon, each on that arm's own objective.
Piece = tuple[int, tuple[int, ...]]

# The search sums a value in another order than the projection does. This covers the difference.
_ROUNDING = 1e-12


class _Search(Struct):
    """A depth-first search that can be resumed. The pick for `members[k]` is made at depth k."""

    p: Projection
    signs: Floats
    epsilons: Floats
    members: Ints  # They are reordered as the search goes.
    limit: float

    outsider: int
    depth: int  # It is −1 before the outsider's first pick.
    picks: Ints  # The objective picked at each depth, or −1.
    untried: Matrix  # At each depth, the value that each pick gives; infinite once it is tried.
    costs: Matrix  # At each depth, what the picks above it cost on each objective.
    rivals: IntTable  # For each objective, the arms that have been picked,
    n_rivals: Ints  # and how many they are.
    value: float  # Of the piece last found.


def pieces_under(
    p: Projection,
    members: Sequence[int],
    challengers: Sequence[int],
    rivals_of: Mapping[int, Sequence[int]],
    signs: Floats,
    epsilons: Floats,
    limit: float,
) -> Iterator[Piece]:
    """Every piece whose value for the inputs in `p` is under the limit, the hardest first.

    Each challenger has a piece for each member. `rivals_of` gives the items that each outsider must
    beat, which the search calls its members too.
    """
    d, size = len(signs), max(map(len, [members, *rivals_of.values()]))
    limit *= 1 + _ROUNDING
    search = _Search(
        p=p,
        signs=signs,
        epsilons=epsilons,
        members=np.array(members, dtype=np.int64),
        picks=ints(size),
        untried=np.zeros((size, d)),
        costs=np.zeros((size, d)),
        rivals=ints(d, size),
        n_rivals=ints(d),
    )
    values = np.empty((len(challengers), len(members)))
    _value_the_pairs(search, np.array(challengers, dtype=np.int64), values)
    # A piece often has very many twins of equal value. So each outsider's hardest piece comes
    # before any twin, and a caller that reads only a few pieces gets those that matter.
    hardest: dict[Piece, float] = {}
    for outsider, rivals in rivals_of.items():
        hardest |= _hardest_of(search, outsider, rivals, limit)
    firsts = sorted((value, piece) for piece, value in hardest.items())
    pairs = _pairs_under(values, challengers, members, d, limit)
    yield from (piece for _, piece in heapq.merge(firsts, pairs))
    for _, first in firsts:
        pieces = _pieces_of(search, first[0], rivals_of[first[0]], limit)
        yield from (piece for piece in pieces if piece != first)


def _pairs_under(
    values: Matrix, challengers: Sequence[int], members: Sequence[int], d: int, limit: float
) -> Iterator[tuple[float, Piece]]:
    """The pieces in which a challenger beats a member, with their values, the least first."""
    rows, columns = np.nonzero(values < limit)
    for k in np.argsort(values[rows, columns]):
        item, member = challengers[rows[k]], members[columns[k]]
        yield values[rows[k], columns[k]], (item, tuple(range(d * member, d * member + d)))


def _hardest_of(
    search: _Search, outsider: int, rivals: Sequence[int], limit: float
) -> dict[Piece, float]:
    """An outsider's hardest piece with its value; or nothing, if none is under the limit."""
    hardest = {}
    for piece in _pieces_of(search, outsider, rivals, limit):
        hardest = {piece: search.value}
        search.limit = search.value * (1 - _ROUNDING)
    return hardest


def _pieces_of(
    search: _Search, outsider: int, rivals: Sequence[int], limit: float
) -> Iterator[Piece]:
    """An outsider's pieces that are under `search.limit`, which starts at this limit."""
    search.outsider, search.depth, search.limit = outsider, -1, limit
    search.members = np.array(rivals, dtype=np.int64)
    while _find_next(search):
        arms = search.members * len(search.signs) + search.picks
        yield outsider, tuple(sorted(arms.tolist()))


@kernel
def _value_the_pairs(search: _Search, challengers: Ints, values: Matrix) -> None:
    """Fill in what it costs each challenger to beat each other member on every objective."""
    for row in range(len(challengers)):
        for column in range(len(search.members)):
            item, member = challengers[row], search.members[column]
            values[row, column] = math.inf if item == member else 0.0
            for objective in range(len(search.signs)):
                values[row, column] += _cost_with(search, item, member, objective)


@kernel
def _find_next(search: _Search) -> bool:
    """Go on to the outsider's next piece that is under the limit. False if there is none."""
    if search.depth < 0:
        _descend(search)
    while search.depth >= 0:
        depth = search.depth
        if search.picks[depth] >= 0:
            search.n_rivals[search.picks[depth]] -= 1
        pick = 0
        for objective in range(len(search.signs)):
            if search.untried[depth, objective] < search.untried[depth, pick]:
                pick = objective
        search.value = search.untried[depth, pick]
        if not search.value < search.limit:
            search.depth -= 1
            continue
        member = search.members[depth]
        cost = _cost_with(search, search.outsider, member, pick)
        search.untried[depth, pick] = math.inf
        search.picks[depth] = pick
        search.n_rivals[pick] += 1  # `_cost_with` has left the member's arm in place.
        if depth + 1 == len(search.members):
            return True
        for objective in range(len(search.signs)):
            search.costs[depth + 1, objective] = search.costs[depth, objective]
        search.costs[depth + 1, pick] = cost
        _descend(search)
    return False


@kernel
def _descend(search: _Search) -> None:
    """Go one deeper, to the member whose cheapest pick is dearest, and value its picks."""
    depth = search.depth + 1
    members = search.members
    dearest, highest = depth, -1.0
    for place in range(depth, len(members)):
        least = math.inf
        for objective in range(len(search.signs)):
            least = min(least, _value_with(search, depth, members[place], objective))
        if least > highest:
            dearest, highest = place, least
    members[depth], members[dearest] = members[dearest], members[depth]
    for objective in range(len(search.signs)):
        search.untried[depth, objective] = _value_with(search, depth, members[depth], objective)
    search.picks[depth] = -1
    search.depth = depth


@inline
def _value_with(search: _Search, depth: int, member: int, pick: int) -> float:
    """The value of the picks above a depth, with one more."""
    value = _cost_with(search, search.outsider, member, pick)
    for objective in range(len(search.signs)):
        if objective != pick:
            value += search.costs[depth, objective]
    return value


@kernel
def _cost_with(search: _Search, item: int, member: int, objective: int) -> float:
    """What it costs an item to pass, on one objective, the arms picked so far and a member's."""
    d, count = len(search.signs), search.n_rivals[objective]
    search.rivals[objective, count] = member * d + objective
    rivals = search.rivals[objective, : count + 1]
    p = search.p
    clear(p)
    surpass(p, item * d + objective, rivals, search.epsilons[objective], search.signs[objective])
    # A bound that is not a number would prune pieces that matter.
    return p.value if p.value >= 0.0 else 0.0
