import numpy as np
import pytest
from purex_unimodal_best_arm import PlainUnimodalBestArm, UnimodalBestArm

import purex
from purex.testing import parametrize_with_checks

MEANS = [0.1, 0.3, 0.42, 0.6, 0.45, 0.44]


@parametrize_with_checks([UnimodalBestArm(5, purex.Gaussian([1, 4, 2, 1, 3]))], effort=0.3)
def test_contract(structure, check):
    check(structure)


@pytest.mark.parametrize("form", [PlainUnimodalBestArm, UnimodalBestArm])
def test_only_the_neighbours_of_the_peak_matter(form):
    bound = purex.lower_bound(form(6, purex.Bernoulli()), MEANS)
    local = purex.lower_bound(purex.BestArm(3, purex.Bernoulli()), MEANS[2:5])
    assert bound.characteristic_time == pytest.approx(local.characteristic_time, rel=1e-6)
    assert np.delete(bound.allocation, [2, 3, 4]).max() < 1e-6


def test_runs_find_the_peak():
    structure = purex.make("unimodal-best-arm", n_arms=6, family=purex.Bernoulli())
    runs = purex.simulate(structure, MEANS, runs=20, seed=0)
    assert runs.decided.all() and runs.correct.all()


def test_two_peaks_are_refused():
    with pytest.raises(purex.InputError, match="outside the domain"):
        purex.lower_bound(UnimodalBestArm(3), [1, 0, 2])
