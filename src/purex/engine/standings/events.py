"""Which evidence the claims about a podium rest on, and whether the verdict's δ covers them.

A verdict is wrong only if some martingale grows too large at the true means. Any other claim that
rests on the same martingales, at the same level, therefore costs no further δ.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from purex.evidence.item_monitor import ItemMonitor
from purex.evidence.monitor import Monitor
from purex.evidence.periods import PeriodMonitor
from purex.evidence.podium import Podium, indices_in, podium_of
from purex.stopping.base import StoppingRule
from purex.stopping.betting.periods.accounts import Changes
from purex.stopping.mixture import Mixture, tilts
from purex.stopping.mixture.spread import MixtureWithSpread, can_follow_spread
from purex.structure import Structure, link_of


class PairTest(NamedTuple):
    """One way to test whether an arm leads another by a margin."""

    rule: type[StoppingRule]
    uses_features: bool
    #: Each comparison has the weight 1/`n_comparisons` in the mixture.
    n_comparisons: int
    #: The test's level. None stands for the rule's own level at δ.
    level: float | None


class Grounds(NamedTuple):
    """What is known of the arms' differences, and at whose δ."""

    podium: Podium
    #: Whether the bounds on the differences can be wrong only if the verdict can.
    shares_delta: bool
    #: The arms that the verdict's own accounts have ruled out; None if it is not known which.
    rejected: tuple[int, ...] | None = None
    #: Bounds from totals come from these tests.
    tests: tuple[PairTest, ...] = ()
    #: Bounds from periods or from shared items are each at this δ.
    delta_of_pair: float = math.nan


def grounds_of(monitor: Monitor) -> Grounds | None:
    """The grounds of a monitor's claims; None unless its question is about the highest means."""
    structure, delta = monitor.structure, monitor.delta
    if (podium := podium_of(structure)) is None:
        return None
    n_needed = podium.size * (structure.n_arms - podium.size)

    def arms_of(answers: Sequence[Hashable]) -> tuple[int, ...]:
        # A set of several arms may be rejected although some of them are among the best.
        found = (indices_in(answer, structure.n_arms) for answer in answers if podium.size == 1)
        return tuple(arm for arms in found for arm in arms or ())

    if isinstance(monitor, PeriodMonitor):
        accounts = monitor.accounts
        if accounts.changes != Changes():
            # Arms come and go in view of their rewards, so δ is shared among all their pairs.
            n_needed = math.comb(accounts.n_ever, 2)
        has_cells = accounts.has_cells and podium.size == 1
        rejected = arms_of(monitor.rejected_answers()) if has_cells else None
        return Grounds(podium, False, rejected, delta_of_pair=delta / n_needed)
    if isinstance(monitor, ItemMonitor):
        if (share := monitor.share_of_leads(n_needed)) is None:
            return Grounds(podium, False, delta_of_pair=delta / n_needed)
        rejected = arms_of(monitor.rejected_answers())
        return Grounds(podium, True, rejected, delta_of_pair=share * delta / n_needed)
    if tests := _tests_within_verdict(monitor, n_needed):
        return Grounds(podium, True, arms_of(monitor.rule.rejected_answers()), tests)
    return Grounds(podium, False, tests=(own_test(structure, n_needed),))


def own_test(structure: Structure, n_comparisons: int) -> PairTest:
    """The test from totals that shares a δ of its own among so many comparisons."""
    rule = MixtureWithSpread if can_follow_spread(structure) else Mixture
    return PairTest(rule, False, n_comparisons, None)


def _tests_within_verdict(monitor: Monitor, n_needed: int) -> tuple[PairTest, ...]:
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
        for rule, share in stopping.pair_rules(projector.structure):
            found.append(
                PairTest(rule, uses_features, count, test.evidence.level - math.log(share))
            )
    return tuple(found)
