"""Models that the rewards contradict, and verdicts that rest on the structure alone."""

import math

import numpy as np
import pytest
from scipy import stats

import purex

MISFIT = ("the model does not fit the rewards",)


class Capped(purex.BestArm):
    """No mean is above that of the last arm."""

    def domain(self, lam):
        return [lam[:-1] <= lam[-1]]


def summarised(structure, counts, means):
    experiment = purex.Experiment(structure)
    for arm, (count, mean) in enumerate(zip(counts, means, strict=True)):
        experiment.add_summary(arm, count, mean)
    return experiment.result()


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e9])
def test_a_false_model_is_a_failed_assumption(unit):
    family = purex.Gaussian(unit**2)
    line = purex.LinearBestArm([[1, 0], [1, 1], [1, 2], [1, 3]], family=family)
    smooth = purex.LipschitzBestArm([0, 1, 2, 3], 0.5 * unit, family)
    for structure in (line, smooth):
        bent = summarised(structure, [400] * 4, unit * np.array([0, 0.4, 3, 1.2]))
        assert bent.failed_assumptions == MISFIT and "arm 2" in bent.warnings[0]
        straight = summarised(structure, [400] * 4, unit * np.array([0, 0.55, 0.95, 1.5]))
        assert straight.decided and not straight.warnings


def test_an_arm_without_rewards_contradicts_nothing():
    structure = purex.LipschitzBestArm([0, 1, 2, 3], 0.1, purex.Bernoulli())
    assert not summarised(structure, [900, 0, 900, 0], [0.2, 0, 0.35, 0]).warnings
    assert summarised(structure, [900, 0, 900, 0], [0.2, 0, 0.8, 0]).failed_assumptions == MISFIT


def test_a_fit_dragged_by_many_noisy_arms_is_no_alarm():
    # All the true means may be 0, yet the fit lifts the last arm far above its own interval.
    result = summarised(Capped(61), [1] * 60 + [100], [2.5] * 60 + [0])
    assert not result.warnings


def test_true_models_seldom_raise_the_alarm():
    line = purex.LinearBestArm([[1, 0], [1, 1], [1, 2], [1, 3]])
    tight = purex.LipschitzBestArm([0, 1, 2, 3], 0.3)
    rng, alarms = np.random.default_rng(0), []
    for structure in [line, tight] * 15:
        result = purex.run(structure, lambda arm: rng.normal(0.3 * arm), batch_size=25)
        alarms.append(MISFIT[0] in result.failed_assumptions)
    assert stats.binom.sf(sum(alarms) - 1, len(alarms), 1e-4) > 1e-3


def test_infinite_evidence_is_remarked_on():
    result = summarised(purex.BestArm(2, purex.Bernoulli(), epsilon=1.5), [3, 3], [0, 1])
    assert result.decided and result.statistic == math.inf
    assert "evidence is infinite" in result.warnings[0] and not result.failed_assumptions
