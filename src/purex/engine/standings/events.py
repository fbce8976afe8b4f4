"""Which martingales of a monitor's own tests can also bound the difference of two arms.

A verdict is wrong only if some martingale grows too large at the true means. Any other claim that
rests on the same martingales, at the same level, therefore costs no further δ.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from purex.evidence.monitor import Monitor
from purex.projection.projector import Projector
from purex.stopping.base import CompiledStoppingRule, Evidence, StoppingRule
from purex.stopping.betting import Betting, CompiledBetting, backstop
from purex.stopping.mixture import Mixture, tilts
from purex.stopping.mixture.spread import MixtureWithSpread, can_follow_spread
from purex.structure import link_of


class Backstop(Mixture):
    """The mixture that "betting" tests beside its bets, as a rule of its own."""

    def compile(self, projector: Projector, evidence: Evidence) -> CompiledStoppingRule:
        return CompiledStoppingRule(backstop.new_backstop(projector, evidence).first)


class PairTest(NamedTuple):
    """One way to test whether an arm leads another by a margin."""

    rule: type[StoppingRule]
    uses_features: bool
    #: Each comparison has the weight 1/`n_comparisons` in the mixture.
    n_comparisons: int
    #: The test's level. None stands for the rule's own level at δ.
    level: float | None


def tests_within_verdict(monitor: Monitor, n_needed: int) -> tuple[PairTest, ...]:
    """The tests that err only if the verdict can, for `n_needed` comparisons that are true."""
    stopping, n_arms = monitor.stopping, monitor.structure.n_arms
    found = []
    for projector, test in zip(monitor.projectors, monitor.tests, strict=True):
        promise = projector.comparisons
        if link_of(projector.structure):
            continue  # A margin between two means is not convex in θ.
        if projector.on_demand or (promise and (promise.arms != 2 or promise.count < n_needed)):
            continue
        unpromised = math.ceil(n_arms * (n_arms - 1) / tilts.OPPOSED_PAIRS_WEIGHT)
        count = promise.count if promise else unpromised
        uses_features = projector.structure.features is not None
        level = test.evidence.level
        if type(stopping) in (Mixture, MixtureWithSpread):
            found.append(PairTest(type(stopping), uses_features, count, level))
        elif type(stopping) is Betting:
            level -= math.log(backstop.SHARE)
            found.append(PairTest(Backstop, uses_features, count, level))
            if can_follow_spread(projector.structure):
                # The backstop's prior is everywhere at least this fraction of the usual one.
                least_ratio = tilts.MEDIAN_TILT_SIZE / backstop.LARGE_TILT
                level -= math.log(least_ratio)
                found.append(PairTest(MixtureWithSpread, uses_features, count, level))
    return tuple(found)


def rejected_answers(monitor: Monitor) -> tuple[object, ...]:
    """The answers whose cells the bets have rejected for good; none unless there are cells."""
    rule = monitor.rule
    if not (isinstance(rule, CompiledBetting) and rule.keeper.book.has_cells):
        return ()
    terms = rule.keeper._terms
    enough = monitor.tests[0].evidence.level + terms.overhead(None)
    answers = terms.answers or []
    return tuple(answers[cell] for cell in np.flatnonzero(rule.keeper.book.cells.peak > enough))
