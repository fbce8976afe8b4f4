"""The blocks of a run, and what each has yielded.

Where a block ends depends only on the number of tickets, failed ones included. So the planner and
the test agree on the blocks without telling each other, and a store need not record them. That
makes their lengths part of the store's format: they must never change after a release
(docs/store.md).
"""

from __future__ import annotations

import math

import numpy as np

from purex.actions import Actions
from purex.arrays import Matrix
from purex.estimation.moments import added_squares
from purex.estimation.tally import Tally
from purex.families.divergence import high_of, low_of
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import assign

# Blocks grow with the tickets before them, at the first rate until they have this many pulls for
# each arm. Later they grow at the second, so that a run has only a few hundred blocks.
_PULLS_PER_ARM = 3
_EARLY_GROWTH = 0.1
_GROWTH = 0.015
# Until there are this many tickets for each arm, a block is long beside the run. So the backstop is
# also tested within it, whenever the tickets have grown by one part in the second number.
_OPENING_PULLS_PER_ARM = 12
_OPENING_PARTS = 16
# Costs that differ make blocks longer, by at most this factor.
_MOST_UNEVEN = 3.0
# So many blocks hold over 2⁵³ tickets, which is more than any run has.
_MOST_BLOCKS = 2300


class BlockLengths(Struct):
    """These are numbers of tickets."""

    first: int
    balanced: int  # A block this long can be balanced by itself.
    opening: int  # The backstop is tested within blocks until there are this many.


def block_lengths(actions: Actions, n_arms: int) -> BlockLengths:
    # A plan needs no more actions than there are arms.
    n_needed = n_arms if actions.is_pool else min(actions.count, n_arms)
    # A dear action is pulled less, by about the square root of its cost.
    unevenness = min(math.sqrt(actions.cost.max() / actions.cost.min()), _MOST_UNEVEN)
    return BlockLengths(
        first=len(actions.cover),
        balanced=round(_PULLS_PER_ARM * n_needed * unevenness),
        opening=_OPENING_PULLS_PER_ARM * n_needed,
    )


@inline
def end_of_block(lengths: BlockLengths, start: int) -> int:
    """The number of tickets once the block that follows `start` tickets is over."""
    if start == 0:  # The first block reveals each arm, and has no bets.
        return lengths.first
    early = min(int(_EARLY_GROWTH * start), lengths.balanced)
    return start + max(lengths.first, early, int(_GROWTH * start))


class History(Struct):
    """Row b holds the tally as it stood at the end of block b. Bets depend on nothing else."""

    tally: Tally
    lengths: BlockLengths
    counts: Matrix
    excess: Matrix  # As in `Tally`.
    squares: Matrix
    n_blocks: int  # That are over.
    block_end: int  # The number of tickets at which the present block is over.
    test_at: int  # The number at which the tests are next due, which is at most that.


def new_history(tally: Tally, actions: Actions) -> History:
    n_arms = len(tally.counts)
    lengths = block_lengths(actions, n_arms)
    # The system gives memory only to the rows that are written.
    rows = {name: np.zeros((_MOST_BLOCKS, n_arms)) for name in ("counts", "excess", "squares")}
    history = History(tally=tally, lengths=lengths, **rows)
    clear_history(history)
    return history


def clear_history(history: History) -> None:
    history.n_blocks = 0
    history.block_end = history.test_at = history.lengths.first


@kernel
def end_block_if_due(history: History, tickets_settled: int) -> int:
    """Keep the tally if this many told or failed tickets end a block. Returns 1 for a test."""
    if tickets_settled < history.test_at:
        return 0
    if tickets_settled >= history.block_end:
        _end_block(history, tickets_settled)
    history.test_at = history.block_end
    if tickets_settled < history.lengths.opening:
        soon = tickets_settled + 1 + tickets_settled // _OPENING_PARTS
        history.test_at = min(soon, history.block_end)
    return 1


@inline
def _end_block(history: History, tickets_settled: int) -> None:
    tally, block = history.tally, history.n_blocks
    assign(history.counts[block], tally.counts)
    assign(history.excess[block], tally.excess)
    assign(history.squares[block], tally.squares)
    history.n_blocks += 1
    # A sampler that has started over from totals takes all the blocks that it missed for one.
    while history.block_end <= tickets_settled:
        history.block_end = end_of_block(history.lengths, history.block_end)


@kernel
def totals_of_block(history: History, block: int, arm: int) -> tuple[float, float, float]:
    """The count, mean and squared deviations of one arm's rewards in a block after the first."""
    family = history.tally.family
    before = history.counts[block - 1, arm]
    count = history.counts[block, arm] - before
    if count == 0.0:
        return 0.0, 0.0, 0.0
    excess = (history.excess[block, arm] - history.excess[block - 1, arm]) / count
    mean = min(max(history.tally.origin[arm] + excess, low_of(family, arm)), high_of(family, arm))
    between = added_squares(before, count, excess - history.excess[block - 1, arm] / before, 0.0)
    return (
        count,
        mean,
        max(history.squares[block, arm] - history.squares[block - 1, arm] - between, 0.0),
    )
