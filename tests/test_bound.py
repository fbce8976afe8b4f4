import math

import numpy as np
import pytest
from problems import BERNOULLI, GAUSSIAN, L2, Ellipsoid, OnePiece, reference_times

import purex
from purex.registry import installed, make_family


def build(problem):
    arguments = dict(problem)
    name, mu = arguments.pop("structure"), arguments.pop("means", None) or arguments.pop("theta")
    settings = {key: arguments.pop(key) for key in ("variances",) if key in arguments}
    family = make_family(arguments.pop("family"), **settings)
    if name == "ellipsoid":
        return Ellipsoid(**arguments, family=family), mu
    if name not in {entry.name for entry in installed().entries()}:
        pytest.skip("tested in its plugin")
    return purex.make(name, len(arguments.get("features", mu)), family, **arguments), mu


@pytest.mark.parametrize("projector", ["auto", "constraints"])
@pytest.mark.parametrize("entry", reference_times())
def test_matches_the_reference(entry, projector):
    bound = purex.lower_bound(*build(entry["problem"]), projector=projector)
    assert bound.characteristic_time == pytest.approx(entry["characteristic_time"], rel=1e-6)
    assert np.array_equal(bound.answer, entry["answer"])
    assert bound.gap <= 1e-6
    if entry["allocation"] is not None:
        tolerance = entry["allocation_tolerance"]
        assert bound.allocation == pytest.approx(entry["allocation"], abs=tolerance)


def test_threshold_has_a_formula():
    means, family = np.array([0.1, 0.55, 0.3, 0.9]), purex.Bernoulli()
    needs = 1 / (means * np.log(means / 0.4) + (1 - means) * np.log((1 - means) / 0.6))
    bound = purex.lower_bound(purex.Threshold(4, 0.4, family), means, delta=0.05)
    assert bound.characteristic_time == pytest.approx(needs.sum(), rel=1e-8)
    assert bound.allocation == pytest.approx(needs / needs.sum(), abs=1e-7)
    assert bound.samples == pytest.approx(needs.sum() * 0.9 * math.log(19))


def test_rare_rates():
    bound = purex.lower_bound(BERNOULLI[0], np.array(BERNOULLI[1]) / 10)
    assert round(bound.characteristic_time) == 4266


@pytest.mark.parametrize("projector", ["auto", "constraints"])
@pytest.mark.parametrize(("scale", "offset"), [(1e-6, 0), (1e6, 0), (1, 1e9)])
def test_units_do_not_matter(scale, offset, projector):
    structure = purex.BestArm(4, purex.Gaussian(scale**2))
    bound = purex.lower_bound(
        structure, np.array(GAUSSIAN[1]) * scale + offset, projector=projector
    )
    assert bound.characteristic_time == pytest.approx(449.86963, rel=1e-5)


def test_a_tie_is_infinitely_hard_unless_there_is_a_tolerance():
    assert purex.lower_bound(purex.BestArm(2), [1, 1]).characteristic_time == math.inf
    tolerant = purex.lower_bound(purex.BestArm(2, epsilon=0.1), [1, 1])
    assert tolerant.characteristic_time == pytest.approx(8 / 0.1**2)


def test_means_at_the_ends_of_the_range():
    bound = purex.lower_bound(purex.BestArm(2, purex.Bernoulli()), [0, 1])
    assert bound.characteristic_time == pytest.approx(1 / math.log(2))


def test_an_empty_alternative_needs_no_samples():
    structure = OnePiece(2, lambda lam: [lam[0] >= lam[1] + 1, lam[1] >= lam[0]])
    assert purex.lower_bound(structure, [0, 0.5]).characteristic_time == 0


def test_means_outside_the_domain_are_refused_but_not_those_on_its_edge():
    assert purex.lower_bound(*L2).characteristic_time == pytest.approx(3415.99, rel=1e-5)
    with pytest.raises(purex.InputError, match="outside the domain of LipschitzBestArm"):
        purex.lower_bound(L2[0], [0.9, *L2[1][1:]])
    with pytest.raises(purex.InputError, match="outside the domain of DuelingTopM"):
        purex.lower_bound(purex.DuelingTopM(3, 1), [0.7, 0.3, 0.7])


def test_rank_deficient_features():
    features, theta = np.array([[1, 0], [0, 1], [0.6, 0.6]]), np.array([1, 0.3])
    mix = np.array([[1, 0, 1], [0, 1, 1]])
    plain = purex.lower_bound(purex.LinearBestArm(features), theta).characteristic_time
    for projector in ("auto", "constraints", "cvxpy"):
        padded = purex.lower_bound(
            purex.LinearBestArm(features @ mix), [*theta, 0], projector=projector
        )
        assert padded.characteristic_time == pytest.approx(plain, rel=1e-5)
        unseen = purex.LinearBestArm(features @ mix, items=[[1, 0, 0], [0, 0, 1]])
        assert (
            purex.lower_bound(unseen, [*theta, 0], projector=projector).characteristic_time > 1e12
        )


def test_says_which_projector_each_piece_got():
    assert purex.lower_bound(*GAUSSIAN).projectors == {"compiled closed form": 3}
    assert purex.lower_bound(*GAUSSIAN, projector="constraints").projectors == {"comparison": 3}
    assert purex.lower_bound(*L2, projector="constraints").projectors == {"polyhedron": 9}


def test_means_a_rounding_error_outside_the_domain():
    structure = purex.LipschitzBestArm([0, 1, 2], 0.05, purex.Poisson())
    times = [
        purex.lower_bound(structure, [40.92 - slip, 40.97, 40.94]).characteristic_time
        for slip in (0, 1e-13, 4e-11, 1e-8)
    ]
    assert times == pytest.approx(times[:1] * 4, rel=1e-5)


def test_an_offset_does_not_hide_means_outside_the_domain():
    with pytest.raises(purex.InputError, match="outside the domain"):
        purex.lower_bound(purex.LipschitzBestArm([0, 1, 2], 0.5), np.array([0, 5, 0.2]) + 1e9)


def test_a_domain_can_reveal_a_direction_that_no_arm_sees():
    class Tied(purex.Structure):
        def answer(self, theta):
            return bool(theta[1] > 0.5)

        def pieces(self, answer):
            return [0]

        def constraints(self, answer, piece, theta):
            return [theta[1] <= 0.5 if answer else theta[1] >= 0.5]

        def domain(self, theta):
            return [theta[1] == theta[0]]

    structure = Tied(2, features=[[1, 0], [2, 0]])
    assert purex.lower_bound(structure, [1, 1]).characteristic_time == pytest.approx(2)
    assert purex.simulate(structure, [1, 1], runs=3, seed=0, budget=2000).correct.all()
