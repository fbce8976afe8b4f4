"""The blocks of a run, and what each has yielded.

Where a block ends depends only on the number of tickets, failed ones included. So the planner and
the test agree on the blocks without telling each other, and a store need not record them.
"""

from __future__ import annotations

import numpy as np

from purex.arrays import Matrix
from purex.estimation.moments import added_squares
from purex.estimation.tally import Tally
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import assign

# A block has this many pulls for each arm, so that it can be balanced by itself. Later it has this
# fraction of all the tickets before it, so that a run has only a few hundred blocks.
_PULLS_PER_ARM = 3
_GROWTH = 0.02
# No run has more tickets than this.
_MOST_TICKETS = 2**53


@inline
def end_of_block(start: int, n_arms: int) -> int:
    """The number of tickets once the block that follows `start` tickets is over."""
    if start == 0:  # The first block pulls each arm once, and has no bets.
        return n_arms
    return start + max(min(_PULLS_PER_ARM * n_arms, start), int(_GROWTH * start))


class History(Struct):
    """Row b holds the tally as it stood at the end of block b. Bets depend on nothing else."""

    tally: Tally
    counts: Matrix
    excess: Matrix  # As in `Tally`.
    squares: Matrix
    n_blocks: int  # That are over.
    block_end: int  # The number of tickets at which the present block is over.


def new_history(tally: Tally) -> History:
    n_arms = len(tally.counts)
    most_blocks = tickets = 0
    while tickets <= _MOST_TICKETS:
        tickets = end_of_block(tickets, n_arms)
        most_blocks += 1
    # The system gives memory only to the rows that are written.
    rows = {name: np.zeros((most_blocks, n_arms)) for name in ("counts", "excess", "squares")}
    return History(tally=tally, block_end=n_arms, **rows)


def clear_history(history: History) -> None:
    history.n_blocks = 0
    history.block_end = end_of_block(0, len(history.tally.counts))


@kernel
def end_block_if_due(history: History, tickets_settled: int) -> int:
    """Keep the tally, and return 1, if this many told or failed tickets end a block."""
    if tickets_settled < history.block_end:
        return 0
    tally, block = history.tally, history.n_blocks
    assign(history.counts[block], tally.counts)
    assign(history.excess[block], tally.excess)
    assign(history.squares[block], tally.squares)
    history.n_blocks += 1
    # A sampler that has started over from totals takes all the blocks that it missed for one.
    while history.block_end <= tickets_settled:
        history.block_end = end_of_block(history.block_end, len(tally.counts))
    return 1


@kernel
def totals_of_block(history: History, block: int, arm: int) -> tuple[float, float, float]:
    """The count, mean and squared deviations of one arm's rewards in a block after the first."""
    family = history.tally.family
    before = history.counts[block - 1, arm]
    count = history.counts[block, arm] - before
    if count == 0.0:
        return 0.0, 0.0, 0.0
    excess = (history.excess[block, arm] - history.excess[block - 1, arm]) / count
    mean = min(max(history.tally.origin[arm] + excess, family.low), family.high)
    between = added_squares(before, count, excess - history.excess[block - 1, arm] / before, 0.0)
    return (
        count,
        mean,
        max(history.squares[block, arm] - history.squares[block - 1, arm] - between, 0.0),
    )
