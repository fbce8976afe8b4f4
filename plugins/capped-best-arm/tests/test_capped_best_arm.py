import pytest
from purex_capped_best_arm import CappedBestArm

import purex
from purex.testing import parametrize_with_checks


@parametrize_with_checks([CappedBestArm(4, 0.3, purex.Bernoulli())], effort=0.3)
def test_contract(structure, check):
    check(structure)


def test_with_no_arm_under_the_cap_each_must_be_shown_above_it():
    bound = purex.lower_bound(CappedBestArm(2, cap=0), [1, 2])
    assert bound.answer is None
    assert bound.characteristic_time == pytest.approx(2 / 1**2 + 2 / 2**2, rel=1e-6)


def test_runs_find_the_best_arm_under_the_cap():
    structure = purex.make("capped-best-arm", n_arms=4, cap=0.5, family=purex.Bernoulli())
    assert structure.answer([0.1, 0.7, 0.35, 0.9]) == 2
    runs = purex.simulate(structure, [0.1, 0.7, 0.35, 0.9], runs=20, seed=0)
    assert runs.decided.all() and runs.correct.all()


@pytest.mark.parametrize("cap", [1.5, "0.5", float("nan"), True])
def test_a_bad_cap_is_refused(cap):
    with pytest.raises(purex.InputError, match="cap must be"):
        CappedBestArm(3, cap, purex.Bernoulli())
