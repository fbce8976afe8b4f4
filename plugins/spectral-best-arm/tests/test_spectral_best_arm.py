import pytest
from purex_spectral_best_arm import SpectralBestArm

import purex
from purex.testing import parametrize_with_checks

CHAIN = [[0, 1], [1, 2], [2, 3]]
MEANS = [0.0, 0.4, 0.8, 1.2]


@parametrize_with_checks([SpectralBestArm(4, CHAIN, 0.1)], effort=0.2)
def test_contract(structure, check):
    check(structure)


def test_smoothness_helps_only_while_it_binds():
    def time(structure):
        return purex.lower_bound(structure, [0.5, 0.4, 0.5, 1.0]).characteristic_time

    plain = time(purex.BestArm(4))
    assert time(SpectralBestArm(4, CHAIN, 100)) == pytest.approx(plain, rel=1e-5)
    assert time(SpectralBestArm(4, CHAIN, 0.271)) < 0.999 * plain


def test_runs_find_the_best_arm():
    family = purex.Gaussian(0.05)
    structure = purex.make("spectral-best-arm", 4, family, edges=CHAIN, smoothness=0.5)
    runs = purex.simulate(structure, MEANS, runs=3, seed=0)
    assert runs.decided.all() and runs.correct.all()


def test_rough_means_are_refused():
    with pytest.raises(purex.InputError, match="outside the domain"):
        purex.lower_bound(SpectralBestArm(4, CHAIN, 0.4), MEANS)


@pytest.mark.parametrize(
    ("edges", "smoothness"),
    [([], 1), ([[0, 4]], 1), ([[1, 1]], 1), ([[0, 1], [2]], 1), ([[0.5, 1]], 1), (CHAIN, 0)],
)
def test_bad_arguments_are_refused(edges, smoothness):
    with pytest.raises(purex.InputError):
        SpectralBestArm(4, edges, smoothness)
