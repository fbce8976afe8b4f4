import cvxpy as cp
import numpy as np
import pytest
from purex_all_good_arms import AllGoodArms

import purex
from purex.testing import parametrize_with_checks


@parametrize_with_checks([AllGoodArms(3, 0.1, purex.Bernoulli())], effort=0.1)
def test_contract(structure, check):
    check(structure)


def test_an_answer_is_wrong_exactly_in_its_pieces():
    structure, lam = AllGoodArms(4, 0.3), cp.Variable(4)
    models = np.random.default_rng(0).random((40, 4))
    for answer in structure.answers():
        pieces = [structure.constraints(answer, piece, lam) for piece in structure.pieces(answer)]
        for lam.value in models:
            is_held = any(all(each.value(0) for each in piece) for piece in pieces)
            assert is_held == (structure.answer(lam.value) != answer)


@pytest.mark.parametrize(("gap", "answer"), [(0.25, (0, 1)), (0.75, (0,))])
def test_two_arms_need_the_samples_of_their_distance_from_epsilon(gap, answer):
    bound = purex.lower_bound(AllGoodArms(2, 0.5), [gap, 0])
    assert bound.answer == answer
    assert bound.characteristic_time == pytest.approx(8 / 0.25**2, rel=1e-6)


def test_runs_find_the_good_arms():
    runs = purex.simulate(AllGoodArms(4, 1.0), [1, 0.8, -1, 0.6], runs=20, seed=0)
    assert runs.decided.all() and runs.correct.all()


@pytest.mark.parametrize(
    "arguments", [(1, 0.1), (3_000, 0.1), (3, -1), (3, "0.1"), (3, 0.1, purex.Exponential())]
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(purex.InputError):
        AllGoodArms(*arguments)
