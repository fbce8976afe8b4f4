"""The compiled steps on curved pieces, for every divergence: accurate, never high, and enough."""

import cvxpy as cp
import numpy as np
import pytest
from planted import CASES, ellipsoid, exact_divergence
from problems import OnePiece, PlainBestArm
from scipy.optimize import minimize
from scipy.special import kl_div

import purex
from purex.projection.calls import project_once
from purex.projection.constraints import cone
from purex.projection.projector import Projector


@pytest.fixture
def solves(monkeypatch):
    """A list that grows by one at each of Clarabel's solves."""
    made, honest = [], cone.best_attempt
    monkeypatch.setattr(cone, "best_attempt", lambda solve: made.append(1) or honest(solve))
    return made


def projector_on(constraints, n_arms, family):
    projector = Projector(OnePiece(n_arms, constraints, family))
    projector.load("outside")
    return projector


def project(projector, weights, mu):
    projector.set_inputs(weights, mu)
    return projector.solve(0)


def plant(rng, names, rate):
    """As in test_planted.py, with a distribution for each arm and means of about `rate`."""
    n = len(names)
    weights = 10 ** rng.uniform(0, 3, n) / rate
    mu = rate * rng.uniform(0.2, 0.8, n)
    lam = mu + rate * 10 ** rng.uniform(-3, -0.8) * rng.uniform(0.1, 1, n) * rng.choice([-1, 1], n)
    at_zero = (rng.random(n) < 0.3) & (np.arange(n) > 0) & (names != "gaussian")
    lam[at_zero] = (np.abs(lam - mu) * (rng.random(n) < 0.5))[at_zero]
    mu[at_zero] = 0
    variances = np.select([names == "gaussian", names == "poisson"], [rate, lam], lam * (1 - lam))
    # An arm that stays at zero is pulled by less than the slope of its divergence there.
    slopes = np.divide(lam - mu, variances, out=rng.uniform(-1, 0.9, n), where=lam != 0)
    terms = [exact_divergence(*each, rate) for each in zip(names, mu, lam, strict=True)]
    return weights, mu, lam, weights * slopes, weights @ terms


@pytest.mark.parametrize(
    ("kinds", "rate", "low", "width"),
    [
        (["bernoulli"], 1, 0, 1),
        (["bernoulli"], 1e-4, 0, 1),
        (["bernoulli"], 1e-9, 0, 1),
        (["bernoulli"], 1e-3, 1, -1),  # The means are near the upper end.
        (["bernoulli"], 1, -3e-6, 1e-6),
        (["bernoulli"], 1, 5e9, 1e9),
        (["poisson"], 1, 0, 1),
        (["poisson"], 1e-7, 0, 1),
        (["poisson"], 1e8, 0, 1),
        (["gaussian"], 1e-9, 0, 1),
        (["bernoulli", "poisson", "gaussian"], 1, 0, 1),
    ],
)
def test_a_planted_point_is_followed(kinds, rate, low, width, solves):
    errors, n_followed = {}, 0
    for seed in range(CASES):
        rng = np.random.default_rng(seed)
        names = rng.choice(kinds, rng.integers(2, 7))
        weights, mu, lam, gradient, value = plant(rng, names, rate)
        by_name = {
            "bernoulli": purex.Bounded(*sorted([low, low + width])),
            "poisson": purex.Poisson(),
            "gaussian": purex.Gaussian(rate),
        }
        own = ellipsoid(rng, lam / rate, gradient / np.linalg.norm(gradient))
        projector = projector_on(
            lambda x, own=own: own((x - low) / (width * rate)),
            len(mu),
            [by_name[name] for name in names],
        )
        for nearby in (0.3, 0.03, 0):
            noise = nearby * rng.normal(size=(2, len(mu)))
            near = mu + noise[1] * (lam - mu) * (mu > 0)
            solves.clear()
            found = project(projector, weights * np.exp(noise[0]), low + width * near)
        n_followed += not solves
        errors[seed] = found.value / value - 1
        if not solves:
            point = (found.point - low) / width
            assert np.abs(point - lam).max() < 1e-5 * np.abs(lam - mu).max(), seed
    assert not {seed: error for seed, error in errors.items() if not -1e-6 < error < 1e-9}
    assert n_followed >= 0.8 * CASES


SHAPE = np.array([1, 2, 1, 3])


def rival_leads(x):
    return [x[1] >= x[0], cp.sum_squares(cp.multiply(SHAPE, x - 0.6)) <= 0.3]


def by_slsqp(name, weights, mu):
    def cost(x):
        return weights @ (kl_div(mu, x) + (kl_div(1 - mu, 1 - x) if name == "bernoulli" else 0))

    def room(x):
        return [x[1] - x[0], 0.3 - np.sum((SHAPE * (x - 0.6)) ** 2)]

    found = minimize(
        cost,
        np.full(4, 0.6),
        method="SLSQP",
        bounds=[(1e-9, 1 - 1e-9 if name == "bernoulli" else None)] * 4,
        constraints={"type": "ineq", "fun": room},
        options={"ftol": 1e-12, "maxiter": 300},
    )
    assert min(room(found.x)) > -1e-7
    return found.fun


@pytest.mark.parametrize("name", ["bernoulli", "poisson"])
def test_the_first_rounds_of_runs_agree_with_another_solver(name, solves):
    """Estimates jump about, and are often 0 or 1."""
    rng, truth = np.random.default_rng(0), np.array([0.9, 0.6, 0.5, 0.6])
    is_binary = name == "bernoulli"
    draw = (lambda mean: rng.binomial(1, mean)) if is_binary else rng.poisson
    projector = projector_on(rival_leads, 4, purex.Bernoulli() if is_binary else purex.Poisson())
    for _ in range(6):
        counts, sums = np.ones(4), draw(truth)
        for arm in rng.integers(4, size=12):
            value = project(projector, counts, sums / counts).value
            assert value == pytest.approx(by_slsqp(name, counts, sums / counts), rel=1e-5, abs=1e-7)
            counts[arm] += 1
            sums[arm] += draw(truth[arm])
    assert len(solves) < 10


@pytest.mark.parametrize("family", [purex.Bernoulli(), purex.Poisson(), purex.Gaussian()], ids=repr)
def test_an_arm_with_no_weight_gives_no_evidence(family, solves):
    projector, mu = projector_on(rival_leads, 4, family), np.array([0.8, 0.5, 0.6, 0.0])
    pooled = 10 * family.divergence(mu[:2], [0.65, 0.65]).sum()
    for _ in range(2):
        assert project(projector, [10, 10, 10, 10], mu).value > pooled + 0.5
        assert project(projector, [10, 10, 10, 0], mu).value == pytest.approx(pooled, rel=1e-9)
        free = project(projector, [10, 0, 10, 10], mu)
        assert free.value == 0 and free.gradient[1] > 0
    assert not solves


def test_an_empty_piece_is_empty_at_any_weights():
    projector = projector_on(lambda x: [x[0] >= 0.9, cp.norm(x) <= 0.5], 2, purex.Bernoulli())
    for weights in ([1, 0], [1, 1], [1, 0]):
        assert project(projector, weights, [0.3, 0.3]).value == np.inf


def test_a_fit_moves_an_arm_with_no_weight():
    class InBall(PlainBestArm):
        def domain(self, lam):
            return [cp.norm(lam - 0.5) <= 0.2]

    projector = Projector(InBall(2, purex.Bernoulli()))
    projector.set_inputs([5, 0], [0.5, 0.9])
    projector.run(project_once, projector.p, projector.fit, 0)
    assert 1 in projector.p.arms[: projector.p.size]


def test_an_arm_that_holds_the_others_back_from_its_end_is_listed(solves):
    """The threshold must pay for every arm of the half-space, though this one does not move."""
    projector = projector_on(lambda x: [x[1] <= x[0] + 0.3, cp.norm(x) <= 2], 3, purex.Bernoulli())
    assert project(projector, [100, 1, 1], [0, 0.6, 0]).point == pytest.approx([0, 0.3, 0])
    assert projector.p.arms[: projector.p.size].tolist() == [0, 1] and not solves


def test_exponential_arms_beside_a_cone_stay_in_place(solves):
    family = [purex.Poisson(), purex.Exponential(), purex.Poisson()]
    projector = projector_on(lambda x: [cp.norm(x[::2]) <= 2**0.5], 3, family)
    found = project(projector, [1, 1, 1], [2, 7, 2])
    assert found.value == pytest.approx(2 * kl_div(2, 1), rel=1e-9)
    assert found.point == pytest.approx([1, 7, 1]) and not solves


@pytest.mark.parametrize("radius", [1e-3, 1e-6, 1e-9])
def test_a_small_set_is_resolved_after_a_start_far_from_it(radius):
    projector = projector_on(lambda x: [cp.sum_squares(x) <= 2 * radius**2], 2, purex.Poisson())
    project(projector, [1, 1], [0.5, 0.5])
    found = project(projector, [1 / radius] * 2, [2 * radius] * 2)
    assert found.value == pytest.approx(2 * kl_div(2, 1), rel=1e-6)


@pytest.mark.parametrize("family", [purex.Bernoulli(), purex.Poisson()], ids=repr)
def test_no_start_raises_a_value(family):
    rng, inputs = np.random.default_rng(0), ([9, 4, 2, 1], [1, 0.25, 0, 0.5])
    projector = projector_on(rival_leads, 4, family)
    truth = project(projector, *inputs).value
    warm = projector._compiler._cones[0].warm_solver
    for noise in np.repeat([1e-9, 1e-4, 0.1, 10], 10):
        warm.point[:] += noise * rng.normal(size=len(warm.point))
        warm.multiplier[:] += noise * rng.normal(size=len(warm.multiplier))
        warm.active[:] = rng.integers(2, size=len(warm.active))
        assert truth * (1 - 1e-6) < project(projector, *inputs).value <= truth * (1 + 1e-8)


@pytest.mark.parametrize("family", [purex.Bernoulli(), purex.Gaussian()], ids=repr)
def test_a_kept_frame_carries_nothing_from_one_run_to_the_next(family):
    rng = np.random.default_rng(0)
    used = projector_on(rival_leads, 4, family)
    for count in [1, 1, 2, 1e4, 1e4, 1, 1, 1e8, 1]:
        inputs = count * rng.integers(1, 3, 4), rng.choice([0, 0.3, 0.9, 1], 4)
        used.forget()
        fresh = projector_on(rival_leads, 4, family)
        assert project(used, *inputs).value == project(fresh, *inputs).value
