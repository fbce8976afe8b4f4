import cvxpy as cp
import numpy as np
import pytest
from problems import GAUSSIAN, OnePiece, PlainBestArm

import purex
from purex.compiled import ClosedForm, kernel, move
from purex.projection.catalogue import Catalogue
from purex.projection.projector import Projector

SHARED_LATENT = cp.Variable()


def solved(structure, weights, mu, method="auto", answer="outside"):
    projector = Projector(structure, method)
    projector.load(answer)
    projector.set_inputs(weights, mu)
    return projector.solve(0), next(iter(projector.kinds()))


@pytest.mark.parametrize(
    ("kind", "constraints"),
    [
        ("level", lambda x: [x[0] >= 0.7]),
        ("box", lambda x: [x <= 0.4, x[0] >= 0.35]),
        ("box", lambda x: [cp.norm_inf(x - 0.4) <= 0.1]),
        ("comparison", lambda x: [2 * x[0] >= 2 * x[1] + 0.1]),
        ("half-space", lambda x: [cp.sum(x) >= 2]),
        ("polyhedron", lambda x: [cp.sum(x) == 1]),
        ("polyhedron", lambda x: [x[0] >= cp.max(x[1:])]),
        ("polyhedron", lambda x: [cp.abs(cp.diff(x)) <= 0.05]),
        ("polyhedron", lambda x: [cp.norm1(x - 0.3) <= 0.2]),
        ("polyhedron", lambda x: [cp.cumsum(x) <= np.array([0.1, 0.5, 0.9])]),
        ("polyhedron", lambda x: [x == 0.3 + np.array([1, 0.5, -1]) * cp.Variable()]),
        ("cone", lambda x: [cp.norm(x - 0.3) <= 0.1]),
        ("cone", lambda x: [cp.log_sum_exp(x) <= 1.3]),
        ("cone", lambda x: [cp.geo_mean(x) >= 0.6]),
    ],
)
@pytest.mark.parametrize(
    "family", [purex.Gaussian([1, 2, 3]), purex.Bounded(), purex.Poisson()], ids=repr
)
def test_each_kind_agrees_with_cvxpy(kind, constraints, family):
    structure, weights, mu = OnePiece(3, constraints, family), [3, 1, 0.2], [0.2, 0.6, 0.5]
    (fast, chosen), (slow, _) = (
        solved(structure, weights, mu),
        solved(structure, weights, mu, "cvxpy"),
    )
    assert chosen == kind
    assert fast.value == pytest.approx(slow.value, rel=1e-6) and fast.value > 0
    assert fast.point == pytest.approx(slow.point, abs=1e-4)
    assert fast.gradient == pytest.approx(family.divergence(mu, fast.point))


def test_a_polyhedron_with_too_many_faces_goes_to_the_cone_solver():
    found, kind = solved(OnePiece(14, lambda x: [cp.norm1(x) <= 7]), np.ones(14), np.ones(14))
    assert kind == "cone" and found.value == pytest.approx(14 / 8)


def test_a_variable_shared_by_domain_and_piece_stays_shared():
    class Coupled(OnePiece):
        def domain(self, lam):
            return [lam[0] >= SHARED_LATENT]

    structure = Coupled(2, lambda lam: [lam[1] <= SHARED_LATENT])
    assert solved(structure, [1, 1], [0, 1])[0].value == pytest.approx(0.25)


@pytest.mark.parametrize("method", ["auto", "constraints", "cvxpy"])
def test_no_stale_parameters(method):
    projector = Projector(purex.BestArm(2), method)
    projector.load(0)
    for weights, mu, value, level in [
        ([0.5, 0.5], [1, 0], 0.125, 0.5),
        ([0.9, 0.1], [3, 0], 0.405, 2.7),
    ]:
        projector.set_inputs(weights, mu)
        found = projector.solve(0)
        assert found.value == pytest.approx(value) and found.point == pytest.approx([level] * 2)


@pytest.mark.parametrize("method", ["auto", "cvxpy"])
@pytest.mark.parametrize(
    "constraints",
    [
        lambda x: [x[0] >= 1, x[0] <= 0],
        lambda x: [x[0] >= x[1] + 1, x[1] >= x[0]],
        lambda x: [cp.norm(x) <= 1, x[0] >= 2],
    ],
)
def test_empty_pieces(constraints, method):
    found, _ = solved(OnePiece(2, constraints), [1, 2], [0.1, 0.2], method)
    assert found.point is None and found.value == np.inf


@pytest.mark.parametrize("method", ["auto", "cvxpy"])
@pytest.mark.parametrize(
    "constraints", [lambda x: [cp.norm(x) <= 1], lambda x: [x >= 0, cp.sum(x) <= 1]]
)
def test_a_point_already_inside(constraints, method):
    found, _ = solved(OnePiece(2, constraints), [1, 2], [0.1, 0.2], method)
    assert found.value == 0 and found.point.tolist() == [0.1, 0.2]


def test_a_far_set_is_not_mistaken_for_an_empty_one():
    found, _ = solved(OnePiece(2, lambda x: [cp.norm(x - [1e7, 0]) <= 1]), [1, 1], [0, 0])
    assert found.value == pytest.approx((1e7 - 1) ** 2 / 2)


def test_exponential_rewards_take_orders_and_boxes():
    structure = OnePiece(
        3, lambda x: [x[0] >= x[1], x[0] >= x[2], x[0] <= 2.5], purex.Exponential()
    )
    weights, mu = np.array([1, 2, 1.0]), np.array([1, 5, 3.0])
    rate = cp.Variable(3)
    cost = weights @ (cp.multiply(mu, rate) - 1 - cp.log(cp.multiply(mu, rate)))
    expected = cp.Problem(cp.Minimize(cost), [rate[0] <= rate[1:], rate[0] >= 0.4]).solve()
    for method in ("auto", "cvxpy"):
        assert solved(structure, weights, mu, method)[0].value == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("method", ["auto", "cvxpy"])
@pytest.mark.parametrize(
    ("constraints", "family", "advice"),
    [
        (lambda x: [x[0] + x[1] >= 10], purex.Exponential(), "may only order two means"),
        (lambda x: [x[0] > x[1]], None, "Write >= or <="),
        (lambda x: [0 <= x[0] <= 1], None, "as two constraints"),
        (lambda x: [cp.norm(x) >= 1], None, "several convex pieces"),
        (lambda x: [x[0] == cp.Variable(integer=True)], None, "not convex"),
        (lambda x: [False], None, "not a cvxpy constraint"),
        (lambda x: None, None, "returned None"),
        (lambda x: [x[5] >= 0], None, "IndexError"),
    ],
)
def test_bad_constraints_are_named(constraints, family, advice, method):
    with pytest.raises(
        purex.StructureError, match=f"OnePiece, piece 'set' of answer 'outside'.*{advice}"
    ):
        solved(OnePiece(2, constraints, family), [1, 1], [1, 1], method)


@kernel
def _not_a_number(p, piece):
    move(p, 0, np.nan if piece == 1 else 50.0)


class BrokenKernel(PlainBestArm):
    def closed_form(self):
        return ClosedForm(project=_not_a_number, rows=self.pieces)


@pytest.mark.parametrize("point", [[np.nan] * 4, [np.inf, 0, 0, 0], [1, 2], "text"])
def test_a_broken_projection_is_an_error_and_never_evidence(point):
    class Broken(PlainBestArm):
        def project(self, answer, piece, weights, mu):
            return point

    for structure in (Broken(4), BrokenKernel(4)):
        with pytest.raises(purex.SolverError, match=r"Broken\w*, piece \d of answer \d"):
            purex.simulate(structure, GAUSSIAN[1], runs=1, seed=0)


def test_a_solver_failure_names_the_piece(monkeypatch):
    from purex.projection.constraints import cone

    monkeypatch.setattr(cone, "_SETTINGS", [cone._settings({"max_iter": 1})] * 3)
    with pytest.raises(purex.SolverError, match=r"OnePiece, piece 'set'.*MaxIterations"):
        solved(OnePiece(2, lambda x: [cp.sum(cp.exp(x)) <= 1]), [1, 1], [2, 1])


def test_a_catalogue_lists_pieces_without_reading_constraints():
    class Unread(PlainBestArm):
        def domain(self, lam):
            raise AssertionError

    catalogue = Catalogue(Unread(4))
    assert catalogue.load(1) == 3 and catalogue.labels() == [0, 2, 3]


def test_an_error_in_a_hook_reaches_the_caller():
    class Raising(PlainBestArm):
        def pieces(self, answer):
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        purex.simulate(Raising(4), GAUSSIAN[1], runs=1)


def test_a_subclass_does_not_inherit_shortcuts_for_another_question():
    class Margin(purex.BestArm):
        def constraints(self, answer, piece, lam):
            return [lam[piece] >= lam[answer] - 0.1]

    class Own(purex.BestArm):
        def project(self, answer, piece, weights, mu):
            return super().project(answer, piece, weights, mu)

    assert purex.lower_bound(Margin(2), [0, 1]).characteristic_time == pytest.approx(8 / 0.81)
    assert Margin(2).project(1, 0, [1, 1], [0, 1]) == pytest.approx([0.45, 0.55])
    assert purex.lower_bound(Own(2), [0, 1]).projectors == {"closed form in Python": 1}


@pytest.mark.parametrize("light", [1e-3, 1e-7, 1e-11])
def test_poisson_means_on_the_surface_of_a_cone(light):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        mu = 28 + rng.random(4)
        reach = np.sum(np.diff(mu) ** 2) * (1 - 10 ** rng.uniform(-16, -10))
        structure = OnePiece(
            4, lambda x, r=reach: [cp.sum_squares(cp.diff(x)) <= r], purex.Poisson()
        )
        assert solved(structure, np.roll([light, 1, 1, 1], seed), mu)[0].value < 1e-15
