"""How many more items an account is expected to need. It serves only plans and forecasts."""

from __future__ import annotations

import math
import sys

from purex.native.kernels import kernel
from purex.stopping.paired.accounts import (
    KIND,
    LOWEST,
    PLAYED,
    SPREAD,
    SQUARES,
    SUM,
    Accounts,
    boldness_after,
)
from purex.stopping.paired.laws import BOUNDED, KNOWN_SPREAD

_TINY = sys.float_info.min


@kernel
def items_to_pass(accounts: Accounts, account: int, nats: float) -> float:
    """How many more items the account is expected to need, to gain so many nats."""
    state = accounts.state[account]
    played, total = state[PLAYED], state[SUM]
    gap = total / max(played, 1.0)
    if state[KIND] == KNOWN_SPREAD:
        variance = state[SPREAD] ** 2
    else:
        # It is as if one more item had been as spread out as any can be.
        observed = max(state[SQUARES] - total * gap, 0.0)
        variance = (observed + state[SPREAD] ** 2) / (played + 1.0) + _TINY
    # A gap that is seen to be small or negative may yet be positive, by part of a standard error.
    gap = (gap + math.sqrt(gap * gap + variance / (played + 1.0))) / 2.0
    rate = gap * gap / (2.0 * variance)
    if state[KIND] == BOUNDED and state[LOWEST] < 0.0:
        rate = min(rate, math.log1p(-gap / state[LOWEST]))
    # Each further item counts for more, as fewer are left.
    left = accounts.n_items - played
    steady = max(nats, 0.5) / max(
        rate * boldness_after(accounts, min(played, accounts.n_items - 1.0)) ** 2, 1e-18
    )
    return float(steady / (1.0 + steady / left) if left > 0.0 else 0.0)
