"""The procedure KN (Kim and Nelson 2001), which selects a best arm with an indifference zone ε.

At stage r, every arm still in the race has r rewards. An arm leaves if the sum of its rewards
trails another's by more than max(0, (h²·S²/ε − ε·r)/2), where S² is the variance of the difference
of their rewards. The last arm left is the answer.

With q = (K − 1)/2δ and known variances, h² = 2·log q. Otherwise S² is estimated once, from the
first n₀ stages, and h² = (n₀ − 1)·(q^(2/(n₀ − 1)) − 1).

The error rate is proven only for normal rewards, and where the best arm leads by at least ε.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from purex import limits
from purex.arrays import Floats, Ints, Matrix, ints
from purex.errors import InputError
from purex.estimation.tally import Tally
from purex.evidence.podium import Podium, podium_of
from purex.native.callbacks import bind, bind_python
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct
from purex.projection.projector import Projector
from purex.stopping.base import CompiledStoppingRule, Evidence, StoppingRule
from purex.structure import defines

# This is n₀, for unknown variances.
_FIRST_STAGE = 20
# Failed tickets let an arm run ahead of the stage. This many of its rewards can wait, and the race
# never uses one that finds no room.
_MOST_WAITING = 128
# A δ that differs from the run's own by only this fraction is the same one, but for rounding.
_ROUNDING = 1e-9


class Race(Struct):
    """All of its state is in arrays, so that a monitor can clear it and copy it."""

    evidence: Evidence
    tally: Tally
    sign: int
    epsilon: float
    first_stage: int

    stage: Ints  # Its one entry is r.
    has_left: Ints  # The stage at which each arm left, or zero.
    kept: Ints  # How many of each arm's rewards have entered `waiting`.
    waiting: Matrix  # An arm's nth kept reward is in its row, at n modulo the row's length.
    # Rewards are signed, and measured from the first of all, which is the one entry of `origin`.
    origin: Floats
    sums: Floats  # Of each arm's first r rewards.
    variances: Matrix  # These are S², for each pair.


@inline
def _set_variances(race: Race) -> None:
    """At the first stage, `waiting` still has every reward so far."""
    n, scale = race.first_stage, race.tally.family.scale
    for arm in range(len(race.sums)):
        for other in range(arm):
            variance = 1.0 / scale[arm] + 1.0 / scale[other]
            if race.tally.estimates_variance:
                mean = (race.sums[arm] - race.sums[other]) / n
                variance = 0.0
                for i in range(n):
                    variance += (race.waiting[arm, i] - race.waiting[other, i] - mean) ** 2 / (
                        n - 1
                    )
            race.variances[arm, other] = race.variances[other, arm] = variance


@inline
def _screen(race: Race) -> None:
    """Drop each arm that is too far behind one that began the stage in the race."""
    stage, sums, has_left = race.stage[0], race.sums, race.has_left
    h_squared = 2.0 * (race.evidence.level + math.log(0.5 * (len(sums) - 1)))
    if race.tally.estimates_variance:
        h_squared = (race.first_stage - 1) * math.expm1(h_squared / (race.first_stage - 1))
    for arm in range(len(sums)):
        for other in range(0 if has_left[arm] else len(sums)):
            lag = sums[other] - sums[arm]
            # Once a pair has no allowance left, an exact tie goes to the lower index.
            if has_left[other] in (0, stage) and (lag > 0.0 or (lag == 0.0 and other < arm)):
                allowance = h_squared * race.variances[arm, other] / race.epsilon
                if 2.0 * lag > allowance - race.epsilon * stage:
                    has_left[arm] = stage
                    break


@kernel
def _observe(race: Race, _: int) -> int:
    """Keep the reward, and play each stage that is now complete. 1 if one arm is left."""
    arm, reward = race.evidence.observation.action, race.evidence.observation.rewards[0]
    if race.tally.total == 1.0:
        race.origin[0] = reward
    stage = race.stage[0]
    played = stage if stage >= race.first_stage else 0  # The first stage's rewards must stay.
    if not race.has_left[arm] and race.kept[arm] - played < _MOST_WAITING:
        race.waiting[arm, race.kept[arm] % _MOST_WAITING] = race.sign * (reward - race.origin[0])
        race.kept[arm] += 1
    while True:
        n_left = n_ready = 0
        for each in range(len(race.kept)):
            n_left += race.has_left[each] == 0
            n_ready += race.has_left[each] == 0 and race.kept[each] > race.stage[0]
        if n_left == 1 or n_ready < n_left:
            return int(n_left == 1)
        for each in range(len(race.kept)):
            if not race.has_left[each]:
                race.sums[each] += race.waiting[each, race.stage[0] % _MOST_WAITING]
        race.stage[0] += 1
        if race.stage[0] == race.first_stage:
            _set_variances(race)
        if race.stage[0] >= race.first_stage:
            _screen(race)


@dataclass(frozen=True, kw_only=True)
class CompiledKimNelson(CompiledStoppingRule):
    race: Race


class KimNelson(StoppingRule):
    """Kim and Nelson's KN. Its error rate is proven only if the best arm leads by epsilon."""

    name = "kim-nelson"
    default_sampling = "kim-nelson"
    eliminates = True
    caveats = (
        "The rewards are exactly normal, and the best arm leads every other by at least epsilon. "
        "Kim and Nelson prove the error rate for that case alone. With a smaller lead, it is not "
        "proven even that the answer is within epsilon of the best.",
    )

    def compile(self, projector: Projector, evidence: Evidence) -> CompiledStoppingRule:
        sign, _, epsilon = _require_suitable(projector, evidence)
        n_arms = projector.structure.n_arms
        race = Race(
            evidence=evidence,
            tally=evidence.tally,
            sign=sign,
            epsilon=epsilon,
            first_stage=_FIRST_STAGE if evidence.tally.estimates_variance else 1,
            stage=ints(1),
            has_left=ints(n_arms),
            kept=ints(n_arms),
            waiting=np.zeros((n_arms, _MOST_WAITING)),
            origin=np.zeros(1),
            sums=np.zeros(n_arms),
            variances=np.zeros((n_arms, n_arms)),
        )
        has_left, sums = race.has_left, race.sums

        def leader() -> int:
            return int(np.where(has_left, -np.inf, sums).argmax())

        def evaluate(piece: int) -> None:
            """The evidence grows evenly as arms leave, and passes the level with the last rival."""
            n_gone = np.count_nonzero(has_left) if projector.answer == leader() else 0
            evidence.statistic = evidence.level * n_gone / (n_arms - 1.5)
            evidence.threshold = evidence.level

        def threshold(delta: float) -> float:
            """A race says nothing of a smaller δ than its own."""
            return evidence.level if -math.log(delta) <= evidence.level + _ROUNDING else math.inf

        arrays = (race.kept, race.waiting, race.origin, race.variances)
        return CompiledKimNelson(
            bind_python(evaluate),
            threshold=threshold,
            screenable=False,
            observe=bind(_observe, race),
            state=(race.stage, has_left, sums, *arrays),
            tests_every_round=False,
            own_answer=leader,
            race=race,
        )


def _require_suitable(projector: Projector, evidence: Evidence) -> Podium:
    structure = projector.structure
    podium = podium_of(structure)
    if podium is None or podium.size > 1 or not podium.epsilon:
        need = "a best-arm question with an epsilon, which is its indifference zone"
    elif structure.features is not None or defines(structure, "domain"):
        need = "arms with no features and no domain"
    elif not evidence.tally.family.is_quadratic:
        need = "Gaussian rewards"
    elif not evidence.actions.are_the_arms:
        need = "one action for each arm, and no costs"
    elif structure.n_arms**2 > limits.MAX_PAIRS:
        need = f"at most {math.isqrt(limits.MAX_PAIRS):,} arms"
    else:
        return podium
    raise InputError(f"The rule 'kim-nelson' needs {need}. The default rules take any problem.")
