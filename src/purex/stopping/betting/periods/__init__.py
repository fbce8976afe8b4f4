"""Betting where a block is a period, whose end is told. docs/guarantee.md, section 9, has proofs.

Periods are few and large, and the means may drift. So a bet is averaged over the gaps that earlier
periods leave likely, the first period is bet on too, and there is no backstop.
"""

from __future__ import annotations

import math

from purex.native.callbacks import bind_python
from purex.projection.projector import Projector
from purex.stopping.base import CompiledStoppingRule, Evidence, StoppingRule
from purex.stopping.betting.periods.accounts import PeriodAccounts


class PeriodBetting(StoppingRule):
    """Gives a test the wealths of some accounts. The tally only chooses the leading answer."""

    name = "betting"
    guarantee = "proven"
    subtracts_misfit = False

    def __init__(self, accounts: PeriodAccounts) -> None:
        self.accounts = accounts

    def compile(self, projector: Projector, evidence: Evidence) -> CompiledStoppingRule:
        def evaluate(piece: int) -> None:
            overhead = self.accounts.overhead(projector.answer)
            has_share = overhead < math.inf
            # If the estimate is in the piece, another answer may lead.
            counts = has_share and evidence.p.value > 0.0
            evidence.statistic = self.accounts.of(projector.answer, piece).peak if counts else 0.0
            evidence.threshold = evidence.level + (overhead if has_share else 0.0)

        return CompiledStoppingRule(bind_python(evaluate), screenable=False)
