import itertools
import math

import numpy as np
import pytest
from purex_cascading_top_m import CascadingTopM, Lists

import purex
from purex.testing import parametrize_with_checks


@parametrize_with_checks([CascadingTopM(4, 2)], effort=0.1)
def test_contract(structure, check):
    check(structure)


def test_lists_are_numbered_in_dictionary_order():
    lists = Lists(6, 4)
    assert list(lists) == list(itertools.permutations(range(6), 4))
    assert [lists.index_of(each) for each in lists] == list(range(360))
    many = Lists(100, 8)
    assert len(many) == math.perm(100, 8) and many[-1] == tuple(range(99, 91, -1))
    assert many.index_of(many[10**15 + 7]) == 10**15 + 7


@pytest.mark.parametrize("m", [1, 3, 5])
def test_the_best_list_is_that_of_brute_force(m):
    structure, rng = CascadingTopM(6, m), np.random.default_rng(0)
    lists = np.array(list(itertools.permutations(range(6), m)))
    for _ in range(100):
        gains, means = rng.random(6) * (rng.random(6) < 0.7), rng.uniform(-0.2, 1.2, 6).clip(0, 1)
        reached = np.cumprod(np.c_[np.ones(len(lists)), 1 - means[lists[:, :-1]]], axis=1)
        worths = (reached * gains[lists]).sum(axis=1)
        assert worths[structure.best_action(gains, means)] == pytest.approx(worths.max())


@pytest.mark.parametrize("means", [[0.1, 0.6, 0.1, 0.5], [0.6, 0.5, 0.5, 0.6, *[0.05] * 8]])
def test_runs_find_the_top(means):
    structure = CascadingTopM(len(means), sum(mean > 0.3 for mean in means))
    runs = purex.simulate(structure, means, runs=3, seed=0)
    assert runs.decided.all() and runs.correct.all()


def test_bad_arguments_are_refused():
    with pytest.raises(purex.InputError, match=r"more than 2\^53 .* at most 8"):
        CascadingTopM(100, 9)
    with pytest.raises(purex.InputError, match="Bernoulli"):
        CascadingTopM(4, 2, purex.Gaussian())
