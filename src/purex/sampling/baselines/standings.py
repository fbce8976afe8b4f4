"""What the rules that compare arms in pairs share: the leaders, and how sure to be of them."""

from __future__ import annotations

import math

from purex.arrays import Floats, Ints, ints
from purex.estimation.tally import Tally
from purex.evidence.answer_test import AnswerTest
from purex.evidence.monitor import Monitor
from purex.evidence.podium import Podium, podium_of
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.native.vectors import total
from purex.sampling.base import SamplingRule
from purex.sampling.baselines.confidence import Confidence, new_confidence, update_confidence
from purex.sampling.requirements import unsupported


def require_podium(rule: SamplingRule, monitor: Monitor, *, single: bool = False) -> Podium:
    """The structure's podium. With `single`, it must have room for one arm only."""
    podium = podium_of(monitor.structure)
    if podium is None or (single and podium.size > 1):
        need = "a best-arm question" if single else "a question about the best arm or the top m"
        advice = "'top-two' works on any structure."
        raise unsupported(rule, f"{need}, as `podium` declares", advice)
    return podium


@kernel
def mark_leaders(scores: Floats, sign: int, size: int, leads: Ints) -> None:
    """Set `leads` to 1 at the `size` largest of sign·scores. Ties go to the lower index."""
    n_marked = 0
    for mark in leads:
        n_marked += mark
    # The marks of the last round are nearly right, so few of them move.
    while True:
        weakest = strongest = -1
        for i in range(len(scores)):
            if leads[i]:
                if weakest < 0 or sign * scores[i] <= sign * scores[weakest]:
                    weakest = i
            elif strongest < 0 or sign * scores[i] > sign * scores[strongest]:
                strongest = i
        if n_marked < size:
            n_marked += 1
        else:
            lead = sign * (scores[strongest] - scores[weakest])
            if not (lead > 0.0 or (lead == 0.0 and strongest < weakest)):
                return
            leads[weakest] = 0
        leads[strongest] = 1


@inline
def exploration_rate(test: AnswerTest, pulls: Floats) -> float:
    """The nats that a confidence bound allows: the stopping threshold, and at least log t.

    With less, a rule would give up on an arm that the stopping rule still has doubts about.
    """
    threshold = test.status.threshold if test.status.threshold < math.inf else 0.0
    return max(threshold, test.evidence.level, math.log(total(pulls)))


class Standings(Struct):
    """The leading arms by their own means, and the KL bounds of every arm."""

    tally: Tally
    pulls: Floats
    test: AnswerTest
    sign: int
    size: int
    epsilon: float
    leads: Ints
    confidence: Confidence
    # These are the two ends of `confidence`, named by the direction of the question.
    better_ends: Floats
    worse_ends: Floats


def new_standings(rule: SamplingRule, monitor: Monitor) -> Standings:
    sign, size, epsilon = require_podium(rule, monitor)
    confidence = new_confidence(monitor.tally.family)
    return Standings(
        tally=monitor.tally,
        pulls=monitor.pulls,
        test=monitor.tests[-1],  # It assumes the least, as these rules do.
        sign=sign,
        size=size,
        epsilon=epsilon,
        leads=ints(monitor.structure.n_arms),
        confidence=confidence,
        better_ends=confidence.high if sign > 0 else confidence.low,
        worse_ends=confidence.low if sign > 0 else confidence.high,
    )


@kernel
def update_standings(standings: Standings) -> None:
    """Renew the leaders and the bounds. Every arm must have a reward."""
    means, pulls = standings.tally.means, standings.pulls
    mark_leaders(means, standings.sign, standings.size, standings.leads)
    update_confidence(standings.confidence, means, pulls, exploration_rate(standings.test, pulls))


@kernel
def critical_pair(standings: Standings, left_out: Ints) -> tuple[int, int]:
    """The leader with the worst bound, and the other arm with the best; −1 if there is none."""
    sign, worse, better = standings.sign, standings.worse_ends, standings.better_ends
    leader = rival = -1
    for arm in range(len(left_out)):
        if left_out[arm]:
            continue
        if standings.leads[arm]:
            if leader < 0 or sign * worse[arm] < sign * worse[leader]:
                leader = arm
        elif rival < 0 or sign * better[arm] > sign * better[rival]:
            rival = arm
    return leader, rival
