"""What a monitor's rewards took: the samples, the pulls of each action, and their cost."""

from __future__ import annotations

import numpy as np

from purex import limits
from purex.actions import count_actions
from purex.arrays import Ints, ints
from purex.evidence.monitor import Monitor


def spending_of(monitor: Monitor) -> tuple[int, Ints | None, float]:
    """The samples, the pulls of each action, and the cost, of a monitor that awaits no outcome."""
    actions, tally, ledger = monitor.actions, monitor.tally, monitor.schedule.observation.ledger
    charged = ledger.rounded + ledger.lost
    if actions.reveal_own_arm:
        cost = charged if ledger.pulls else float(tally.counts @ actions.cost)
        return round(tally.total), tally.counts.round().astype(np.int64), cost
    if not ledger.pulls and tally.total:
        # The rewards came as totals, which do not show the pulls.
        return round(tally.total), None, float(tally.total)
    n_actions = count_actions(monitor.structure)
    # A pool that has been full may have given an action's place, and its count, to another.
    is_full_pool = actions.is_pool and actions.count >= len(actions.ids) - 1
    if is_full_pool or n_actions > limits.MAX_ACTIONS:
        return ledger.pulls, None, charged
    pulls = ints(n_actions)
    pulls[actions.ids[: actions.count]] = monitor.pulls[: actions.count].round()
    return ledger.pulls, pulls, charged
