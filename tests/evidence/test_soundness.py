"""Faulty plugins get an error that names the cause, and sound ones get their guarantee."""

import dataclasses
import pickle

import cloudpickle
import cvxpy as cp
import numpy as np
import pytest
from problems import OnePiece, PlainBestArm

import purex
from purex.compiled import ClosedForm, Comparisons, kernel, move, swap
from purex.projection.projector import Projector

MEANS = [0.1, 0.9, 0.3]


def _fail(*arguments):
    raise LookupError("mine")


def _variant(**hooks):
    return type("Faulty", (PlainBestArm,), hooks)(3)


def _run(structure, **options):
    rng = np.random.default_rng(0)
    return purex.run(structure, lambda arm: rng.normal(MEANS[arm]), budget=5000, **options)


@pytest.mark.parametrize(
    ("hooks", "message"),
    [
        ({"answer": _fail}, r"Faulty\.answer raised LookupError: mine"),
        ({"answer": lambda s, mu: np.nan}, r"Faulty\.answer returned nan"),
        ({"pieces": _fail}, r"Faulty\.pieces, for the answer \d, raised"),
        ({"pieces": lambda s, a: []}, r"Faulty\.pieces gives no piece for the answer \d"),
        ({"pieces_within": lambda *a: None}, r"Faulty\.pieces_within must return a list"),
        ({"pieces_within": lambda *a: []}, r"Faulty\.pieces_within gives no piece"),
        ({"constraints": _fail}, r"Faulty, piece \d of answer \d: constraints\(\) raised"),
        (
            {"constraints": lambda s, a, j, lam: [lam[j] >= 2, lam[j] <= 1]},
            r"Faulty\.constraints leaves every piece of the answer \d empty, such as piece \d",
        ),
        (
            {"constraints": lambda s, a, j, lam: [cp.FiniteSet(lam[j], [0, 2])]},
            "is not convex: it allows only a finite set",
        ),
        (
            {"constraints": lambda s, a, j, lam: [lam[j] >= cp.Variable(boolean=True)]},
            "integer or boolean variable",
        ),
        ({"constraints": lambda s, a, j, lam: [lam[j] >= np.max(lam)]}, "Use cp.max"),
        ({"domain": lambda s, lam: [cp.norm(lam) >= 1]}, r"Faulty\.domain is not convex.*is_model"),
        ({"domain": lambda s, lam: [cp.norm(lam) <= -1]}, r"Faulty\.domain is empty"),
        ({"project": _fail}, r"Faulty, piece \d of answer \d: project\(\) raised"),
        ({"project": lambda *a: None}, r"Faulty, piece \d of answer \d: project\(\) returned None"),
        ({"closed_form": lambda s: "none"}, r"Faulty\.closed_form must return"),
    ],
)
def test_a_faulty_hook_is_named(hooks, message):
    with pytest.raises(purex.PurexError, match=message):
        _run(_variant(**hooks))


def test_a_faulty_relaxation_is_named_by_the_rule_that_uses_it():
    with pytest.raises(purex.StructureError, match=r"Faulty\.relaxation must return a structure"):
        purex.simulate(_variant(relaxation=lambda s: "none"), MEANS, runs=1, stopping="mixture")


def test_a_named_error_keeps_its_type_and_survives_a_worker():
    with pytest.raises(LookupError) as caught:
        purex.simulate(_variant(answer=_fail), MEANS, runs=1)
    twin = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(twin, LookupError) and isinstance(twin, purex.StructureError)
    assert str(twin) == str(caught.value) and twin.args == ("mine",)


def test_a_tolerance_wider_than_the_range_needs_no_evidence():
    question = purex.BestArm(3, purex.Bernoulli(), epsilon=1.5)
    result = purex.run(question, lambda arm: arm == 1)
    assert result.decided and result.samples == 3


class Overshoots(PlainBestArm):
    """Its closest point is in the piece, but further than it need be."""

    def project(self, answer, rival, weights, mu):
        lam = mu.copy()
        lam[answer] = min(mu[rival], mu[answer])
        return lam


class OvershootsWithSlack(Overshoots):
    def constraints(self, answer, rival, lam):
        gap = cp.Variable()
        return [gap <= lam[rival] - lam[answer], gap >= 0]

    project = Overshoots.project


@pytest.mark.parametrize("kind", [Overshoots, OvershootsWithSlack])
@pytest.mark.parametrize("family", [purex.Gaussian(0.25), purex.Bernoulli(), purex.Poisson()])
def test_the_audit_refuses_an_overstated_verdict(kind, family):
    def experiment_of(structure, count):
        experiment = purex.Experiment(structure, stopping="heuristic")
        for arm, mean in enumerate([0.1, 0.5, 0.4]):
            experiment.add_summary(arm, count, mean)
        return experiment

    count = 900 if family == purex.Poisson() else 500
    assert not experiment_of(PlainBestArm(3, family), count).result().decided
    with pytest.raises(purex.SolverError, match="piece 2 of answer 1: its constraints hold at"):
        experiment_of(kind(3, family), count).result()


def test_the_audit_runs_in_simulations_too():
    with pytest.raises(purex.SolverError, match="its constraints hold at"):
        purex.simulate(Overshoots(3), MEANS, runs=5, seed=0, sampling="uniform")


class Boxed(purex.BestArm):
    def domain(self, lam):
        return [lam >= 0, lam <= 1]

    def closed_form(self):
        return super().closed_form()


@pytest.mark.parametrize("stopping", ["mixture", "kaufmann-koolen"])
def test_a_promise_gains_nothing_from_arms_outside_the_domain(stopping):
    """Many arms that chance put under the domain must not add to one comparison's evidence."""
    experiment = purex.Experiment(Boxed(200), stopping=stopping)
    for arm in range(200):
        if arm < 170:
            experiment.add_summary(arm, 10**6, 0.01)
        elif arm < 198:
            experiment.add_summary(arm, 40, -0.5)
        else:
            experiment.add_summary(arm, 400, 0.6 + 0.01 * (arm - 198))
    result = experiment.result()
    assert not result.decided and result.statistic < 0.02


@kernel
def _moves_a_third_arm(p, piece):
    swap(p, p.rows[piece, 0], p.rows[piece, 1], 0.0)
    move(p, 3 - p.rows[piece, 0] - p.rows[piece, 1], 0.0)


def test_a_broken_promise_is_an_error():
    def closed_form(self):
        return ClosedForm(
            project=_moves_a_third_arm,
            rows=lambda answer: [(answer, rival) for rival in self.pieces(answer)],
            comparisons=Comparisons(count=2, arms=2),
        )

    with pytest.raises(purex.StructureError, match=r"Faulty, piece \d.*moved 3 arms"):
        _run(_variant(closed_form=closed_form))


def test_a_promise_does_not_apply_to_a_linear_model():
    class Promising(purex.LinearBestArm):
        def closed_form(self):
            return dataclasses.replace(super().closed_form(), comparisons=Comparisons(2, 2))

    plain, promising = (
        _run(kind(np.eye(3)), stopping="kaufmann-koolen")
        for kind in (purex.LinearBestArm, Promising)
    )
    assert promising.threshold == plain.threshold


class KeepsAVariable(PlainBestArm):
    def __init__(self, n_arms):
        super().__init__(n_arms)
        self.lead = cp.Variable(n_arms)

    def constraints(self, answer, rival, lam):
        return [self.lead == lam[answer] - lam, cp.abs(cp.Variable() - 1) <= -self.lead[rival]]


@pytest.mark.parametrize("method", ["auto", "cvxpy"])
@pytest.mark.parametrize("ahead", range(12))
def test_a_variable_from_another_process_stays_itself(ahead, method):
    """Its number is one that this process is about to give to something else."""
    structure = pickle.loads(cloudpickle.dumps(KeepsAVariable(3)))
    structure.lead.id = cp.Variable().id + 1 + ahead
    found = purex.lower_bound(structure, MEANS, projector=method).characteristic_time
    assert found == pytest.approx(purex.lower_bound(purex.BestArm(3), MEANS).characteristic_time)


def _powers_of_time(start, step, intercept):
    times = start + step * np.arange(6.0)
    return np.column_stack([intercept, times, times**2])


@pytest.mark.parametrize("intercept", [np.ones(6), np.eye(2)[[0, 1, 1, 0, 1, 0]]])
@pytest.mark.parametrize(("start", "step"), [(1.6e9, 900), (1.6e9, 1), (1.6e12, 50), (5e4, 1)])
def test_features_that_hide_a_direction_are_refused(start, step, intercept):
    structure = purex.LinearBestArm(_powers_of_time(start, step, intercept))
    with pytest.raises(purex.InputError, match="too near collinear"):
        purex.Experiment(structure)


def test_features_with_a_large_offset_still_serve():
    experiment = purex.Experiment(purex.LinearBestArm(_powers_of_time(500, 1, np.ones(6))))
    for arm in range(6):
        experiment.add_summary(arm, 1000, -((arm - 2) ** 2) / 2)
    result = experiment.result()
    assert result.decided and result.answer == 2


@pytest.mark.parametrize("projector", ["auto", "constraints", "cvxpy"])
@pytest.mark.parametrize("size", [1e-12, 1, 1e12])
def test_an_item_that_differs_where_no_arm_sees_is_never_ruled_out(size, projector):
    structure = purex.LinearBestArm([[size, 0], [2 * size, 0]], items=[[size, 1], [3 * size, 0]])
    experiment = purex.Experiment(structure, projector=projector)
    experiment.add_summary(0, 1000, 1.0)
    experiment.add_summary(1, 1000, 2.0)
    assert not experiment.result().decided


def test_large_terms_that_cancel_do_not_empty_a_piece():
    def chain(lam):
        a, b = cp.Variable(), cp.Variable()
        return [a >= lam[0] + 1e9 + 0.1, b >= a - 1e9, b <= lam[0] + 0.1, lam[1] >= 1]

    projector = Projector(OnePiece(2, chain))
    projector.load("outside")
    projector.set_inputs([1, 1], [0, 0])
    assert projector.solve(0).value == pytest.approx(0.5)
