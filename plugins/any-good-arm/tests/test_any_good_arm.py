import pytest
from purex_any_good_arm import AnyGoodArm

import purex
from purex.testing import parametrize_with_checks


@parametrize_with_checks([AnyGoodArm(3, 0.4, purex.Bernoulli())], effort=0.1)
def test_contract(structure, check):
    check(structure)


@pytest.mark.parametrize(
    ("means", "answer", "time"), [([2, 1, -1], 1, 2), ([-10, -1, -2], None, 2 + 2 + 0.5)]
)
def test_the_time_is_that_of_the_cheapest_good_arm_or_of_all_the_bad_ones(means, answer, time):
    structure = AnyGoodArm(3, 0, purex.Gaussian([100, 1, 1]))
    bound = purex.lower_bound(structure, means)
    assert bound.answer == answer and bound.characteristic_time == pytest.approx(time, rel=1e-6)
    runs = purex.simulate(structure, means, runs=20, seed=0)
    assert runs.decided.all() and runs.correct.all()


def test_an_arm_at_the_threshold_is_not_good():
    assert AnyGoodArm(2, 0.5).candidates([0.5, 0.1]) == [None]


@pytest.mark.parametrize("threshold", [1, True, "0.5", float("nan")])
def test_bad_thresholds_are_refused(threshold):
    with pytest.raises(purex.InputError, match="strictly between 0 and 1"):
        AnyGoodArm(2, threshold, purex.Bernoulli())
