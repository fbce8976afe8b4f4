import pytest
from purex_semi_bandit_best_set import SemiBanditBestSet

import purex
from purex.testing import parametrize_with_checks

SETS = [[1, 0], [1, 2], [0, 2, 3]]


@parametrize_with_checks([SemiBanditBestSet(SETS)], effort=0.1)
def test_contract(structure, check):
    check(structure)


def test_two_sets_are_two_arms_with_the_variances_of_their_totals():
    bound = purex.lower_bound(SemiBanditBestSet([[0], [1, 2, 3, 4]]), [0.2, 0.1, 0.3, 0.1, 0.2])
    assert bound.answer == 1
    assert bound.characteristic_time == pytest.approx(2 * (1 + 2) ** 2 / 0.5**2, rel=1e-6)


def test_runs_find_the_best_set():
    runs = purex.simulate(SemiBanditBestSet(SETS), [0, 1, 1, -0.5], runs=20, seed=0)
    assert runs.decided.all() and runs.correct.all()


@pytest.mark.parametrize(
    ("sets", "n_arms", "message"),
    [
        ([0, 1], None, "at least two lists"),
        ([[0], []], None, "Set 1 must list"),
        ([[0, 0], [1]], None, "Set 0 must list"),
        ([[0], [-1]], None, "Set 1 must list"),
        ([[0, 1], [1, 0]], None, "always tie"),
        ([[0], [2]], None, "Arm 1 is in no set"),
        ([[0], [1, 2]], 2, "arm 2, of only 2"),
    ],
)
def test_bad_sets_are_refused(sets, n_arms, message):
    with pytest.raises(purex.InputError, match=message):
        SemiBanditBestSet(sets, n_arms)
