"""Whole runs under betting, and its refusals. test_betting_bets.py tests the single bets."""

import itertools
import math

import numpy as np
import pytest
from problems import BERNOULLI, GAUSSIAN, ListedBestArm, PlainBestArm
from with_actions import Cascade

import purex
from purex.engine.engine import Engine
from purex.stopping.betting import keeper
from purex.stopping.betting.answer_weights import log_inverse_weight
from purex.stopping.betting.terms import cells_of_pieces, listed_answers

FEATURES = np.array([[1, 0], [0, 1], [0.5, 0.5]])
# On one line, as those are, two rivals tie exactly, and rounding chooses which of them is bet on.
SCATTERED_FEATURES = np.array([[1, 0], [0, 1], [0.6, 0.45]])
NEAR_TIE = 0.4 + 1e-6 * np.array([-1, 2, 1])

# Each makes a structure whose means are in the given unit.
IN_UNITS = {
    "best arm": lambda unit: purex.BestArm(3, purex.Gaussian(unit**2)),
    "bounded": lambda unit: purex.BestArm(3, purex.Bounded(-unit, 2 * unit)),
    "epsilon": lambda unit: purex.BestArm(3, purex.Gaussian(unit**2), epsilon=0.2 * unit),
    "bounded epsilon": lambda unit: purex.BestArm(
        3, purex.Bounded(-unit, 2 * unit), epsilon=0.2 * unit
    ),
    "threshold": lambda unit: purex.Threshold(3, 0.7 * unit, purex.Gaussian(unit**2)),
    "lipschitz": lambda unit: purex.LipschitzBestArm(
        [0, 2, 1], 0.4 * unit, purex.Gaussian(unit**2)
    ),
    "linear": lambda unit: purex.LinearBestArm(SCATTERED_FEATURES, family=purex.Gaussian(unit**2)),
    "constraints only": lambda unit: ListedBestArm(3, purex.Gaussian(unit**2)),
}


@pytest.mark.parametrize("name", IN_UNITS)
def test_a_run_stops_at_the_same_point_in_any_unit(name):
    def run(unit):
        rng = np.random.default_rng(0)

        def pull(arm):
            return unit * ([0.3, 0.9, 0.6][arm] + rng.uniform(-0.8, 0.8))

        structure = IN_UNITS[name](unit)
        return purex.run(structure, pull, 0.1, 20_000, 0, stopping="betting", batch_size=10)

    expected = run(1.0)
    assert expected.decided
    for unit in (1e-6, 1e9):
        result = run(unit)
        assert (result.answer, result.samples_used) == (expected.answer, expected.samples_used)
        assert result.counts.tolist() == expected.counts.tolist()
        assert result.statistic == pytest.approx(expected.statistic, rel=1e-6)


@pytest.mark.parametrize(
    ("structure", "model", "sampling"),
    [
        (purex.BestArm(3), NEAR_TIE, None),
        (purex.BestArm(3), NEAR_TIE, "uniform"),
        (purex.BestArm(3, purex.Bernoulli()), NEAR_TIE, None),
        (purex.BestArm(3, purex.Bounded(-1, 2)), NEAR_TIE, None),
        (purex.BestArm(3, purex.Poisson()), NEAR_TIE, None),
        (purex.BestArm(2, epsilon=0.1), [0.3, 0.4 + 1e-6], None),
        (purex.Threshold(2, 0.4, purex.Bernoulli()), [0.4 - 1e-6, 0.9], None),
        (purex.LinearBestArm(FEATURES), [0.4, 0.4 + 1e-6], None),
        (PlainBestArm(2), NEAR_TIE[:2], None),
    ],
    ids=[
        "gaussian",
        "uniform",
        "bernoulli",
        "bounded",
        "poisson",
        "epsilon",
        "level",
        "linear",
        "three methods",
    ],
)
def test_near_ties_are_decided_wrongly_at_most_delta_of_the_time(structure, model, sampling):
    delta, runs = 0.3, 400
    found = purex.simulate(
        structure, model, delta, runs, 0, 1000, sampling=sampling, stopping="betting"
    )
    # A rule that never stopped would make no errors, and the test would show nothing.
    assert 0 < found.errors / runs <= delta + 3 * math.sqrt(delta * (1 - delta) / runs)


@pytest.mark.parametrize("problem", [BERNOULLI, GAUSSIAN], ids=["bernoulli", "gaussian"])
def test_betting_needs_fewer_samples_than_the_mixture(problem):
    betting = purex.simulate(*problem, runs=300, seed=0, stopping="betting")
    mixture = purex.simulate(*problem, runs=300, seed=1, stopping="mixture")
    saved = mixture.mean_samples - betting.mean_samples
    assert saved > 3 * math.hypot(betting.stderr, mixture.stderr)
    assert betting.errors <= 300 * 0.01 + 3 * math.sqrt(300 * 0.01)


class OnDemand(ListedBestArm):
    def pieces_within(self, answer, weights, mu, limit):
        return self.pieces(answer)


class OtherPieces(ListedBestArm):
    """The list of answers that it inherits was written for other pieces."""

    def pieces(self, answer):
        return super().pieces(answer)[::-1]


class SaysItIsNotTolerant(purex.BestArm):
    """It inherits the list of answers, so this is a hint about speed and promises nothing."""

    def is_tolerant(self):
        return False


@pytest.mark.parametrize(
    ("structure", "n_shares"),
    [
        (purex.BestArm(5), 1),
        (ListedBestArm(5), 1),
        (purex.BestArm(5, epsilon=0.1), 4),
        (SaysItIsNotTolerant(5, epsilon=0.1), 4),
        (purex.TopM(5, 2), 6),
        (purex.Threshold(5, 0.0), 5),
        (purex.MonotoneThreshold(5, 0.0), 5),
        (purex.LinearThreshold(FEATURES, 0.0), 3),
        (PlainBestArm(5), 5 / 0.87),
        (OtherPieces(5), 5 / 0.87),
    ],
    ids=[
        "cells",
        "listed",
        "epsilon",
        "hint",
        "top 2",
        "threshold",
        "monotone",
        "linear threshold",
        "three methods",
        "inherited list",
    ],
)
def test_delta_is_shared_among_the_sets_that_can_hold_the_truth(structure, n_shares):
    rng = np.random.default_rng(0)
    result = purex.run(structure, lambda arm: rng.normal(arm), 0.01, 30, stopping="betting")
    assert result.threshold == pytest.approx(math.log(n_shares / (0.92 * 0.01)))


@pytest.mark.parametrize(
    ("structure", "cause"),
    [
        (purex.BestArm(3, purex.Exponential()), "exponential rewards"),
        (purex.BestArm(3, purex.Gaussian("unknown")), "unknown variances"),
        (Cascade(3, 2), "unseen"),
    ],
    ids=["exponential", "unknown variances", "hidden rewards"],
)
def test_a_structure_that_cannot_be_served_is_refused(structure, cause):
    with pytest.raises(purex.InputError, match=f"'betting'.*{cause}"):
        purex.Experiment(structure, stopping="betting")
    with pytest.raises(purex.InputError, match=f"'betting'.*{cause}"):
        purex.simulate(structure, [0.2, 0.5, 0.8], runs=1, stopping="betting")


@pytest.mark.parametrize("sampling", ["fws", "fws-guarded", "track-and-stop"])
def test_a_sampling_rule_that_plans_no_blocks_is_refused(sampling):
    with pytest.raises(purex.InputError, match=f"planned in blocks, and '{sampling}' does not"):
        purex.Experiment(purex.BestArm(3), sampling=sampling, stopping="betting")


def test_the_planner_refuses_another_stopping_rule():
    with pytest.raises(purex.InputError, match=r"fws-blocks.*the stopping rule 'betting'"):
        purex.Experiment(purex.BestArm(3), sampling="fws-blocks", stopping="mixture")


@pytest.mark.parametrize(
    "use",
    [
        lambda structure: purex.Experiment(structure, stopping="betting").add([0, 1], [0.0, 1.0]),
        lambda structure: purex.Experiment(structure, stopping="betting").add_summary(0, 10, 0.5),
    ],
    ids=["add", "add_summary"],
)
def test_rewards_that_come_in_no_blocks_are_refused(use):
    with pytest.raises(purex.InputError, match=r"'betting'.*totals or earlier data"):
        use(purex.BestArm(2))


def test_an_attribute_named_answers_is_not_the_hook():
    structure = purex.TopM(3, 2)
    structure.answers = ["yes", "no"]
    runs = purex.simulate(structure, [1, 0, 2], runs=3, seed=0, stopping="betting")
    assert runs.correct.all()


def test_an_answer_that_is_not_listed_is_an_error():
    class Forgetful(PlainBestArm):
        def answers(self):
            return [0, 1]

    with pytest.raises(purex.StructureError, match="does not list the answer 2"):
        purex.simulate(Forgetful(3), [0, 0, 3], runs=1, seed=0, stopping="betting")


@pytest.mark.parametrize(
    ("named", "pair"),
    [
        ({"stopping": "betting"}, ("fws-blocks", "betting")),
        ({"sampling": "fws-blocks"}, ("fws-blocks", "betting")),
        ({"sampling": "uniform", "stopping": "betting"}, ("uniform", "betting")),
        ({"sampling": "uniform"}, ("uniform", "mixture")),
        ({}, ("fws-blocks", "betting")),
    ],
)
def test_naming_either_rule_gives_the_pair(named, pair):
    structure = purex.BestArm(2)
    result = purex.Experiment(structure, **named).result()
    assert (result.sampling, result.stopping) == pair
    simulation = purex.simulate(structure, [0, 2], runs=1, seed=0, **named)
    assert (simulation.sampling, simulation.stopping) == pair


class PlainThreshold(purex.Structure):
    """Its answers are sets of arms, which are too many to pay for one by one."""

    def answer(self, mu):
        return tuple(np.flatnonzero(mu > 0).tolist())

    def pieces(self, answer):
        return range(self.n_arms)

    def constraints(self, answer, piece, lam):
        return [lam[piece] <= 0 if piece in answer else lam[piece] >= 0]


@pytest.mark.parametrize(
    ("structure", "stopping"),
    [
        (PlainBestArm(3), "betting"),
        (OnDemand(3), "betting"),
        (purex.DuelingTopM(4, 2), "betting"),
        (purex.Ranking(4), "betting"),
        (purex.BestArm(10, epsilon=0.1), "betting"),
        (purex.Threshold(4, 0.5, purex.Bounded()), "betting"),
        (purex.BestArm(11, epsilon=0.1), "mixture"),
        (purex.TopM(6, 2), "mixture"),
        (purex.Threshold(4, 0.5), "mixture"),
        (PlainThreshold(8), "mixture"),
        (purex.BestArm(3, purex.Exponential()), "mixture"),
        (purex.BestArm(3, purex.Gaussian("unknown")), "mixture"),
        (purex.LipschitzBestArm([0, 1, 2], 0.3, inflate=True), "mixture"),
        (Cascade(3, 2), "mixture"),
    ],
    ids=repr,
)
def test_the_default_is_betting_only_where_it_serves_better(structure, stopping):
    assert purex.Experiment(structure).result().stopping == stopping


def test_the_weights_of_distinct_answers_sum_to_less_than_one():
    atoms = [None, *range(-40, 40), 0.5, "", *map(chr, range(256))]
    sets = [each for size in range(5) for each in itertools.combinations(range(4), size)]
    tuples = [each for size in range(4) for each in itertools.product(range(-1, 5), repeat=size)]
    answers = {*atoms, *sets, *tuples, *map(frozenset, tuples), *itertools.product(sets, sets)}
    assert 0.97 < sum(math.exp(-log_inverse_weight(answer, 4)) for answer in answers) < 1
    # Answers that are equal share an account, so they must have one weight.
    assert len({log_inverse_weight(one, 4) for one in (1, 1.0, True, np.int64(1), np.True_)}) == 1


def test_an_answer_of_no_known_form_is_decided_by_the_totals():
    class Complex(PlainBestArm):
        def answer(self, mu):
            return super().answer(mu) + 1j

        def pieces(self, answer):
            return super().pieces(int(answer.real))

        def constraints(self, answer, piece, lam):
            return super().constraints(int(answer.real), piece, lam)

    coded, by_totals = (
        purex.simulate(kind(2), [0, 0.5], runs=30, seed=0, stopping="betting")
        for kind in (PlainBestArm, Complex)
    )
    assert by_totals.correct.all() and by_totals.mean_samples > 1.2 * coded.mean_samples


def test_a_very_easy_problem_is_decided_before_any_bet_is_played():
    result = purex.run(purex.BestArm(3), lambda arm: 20.0 * (arm == 1))
    assert (result.stopping, result.answer, result.samples) == ("betting", 1, 3)


def test_bets_keep_to_the_stated_domain_when_the_test_widens_it():
    structure = purex.LipschitzBestArm([0, 1, 2], 0.1, inflate=True)
    experiment = purex.Experiment(structure, stopping="betting", budget=60)
    experiment.run(lambda arm: [0.0, 0.5, 0.49][arm])
    monitor = experiment._state.tester.monitor
    assert monitor.projector.p.constants[0] > 0.4
    assert monitor.rule.keeper.projector.p.constants[0] == 0.1


class HardestOnDemand(PlainBestArm):
    """It yields only the pieces that are within the limit, so the far ones are never listed."""

    def pieces_within(self, answer, weights, mu, limit):
        for rival in self.pieces(answer):
            gap = max(mu[answer] - mu[rival], 0)
            if gap**2 / (2 / weights[answer] + 2 / weights[rival]) <= limit:
                yield rival


def test_pieces_on_demand_do_not_pay_for_all_the_arms():
    problem = HardestOnDemand(12), [1.0, 0.7, *[-1.0] * 10]
    betting = purex.simulate(*problem, runs=12, seed=0)
    mixture = purex.simulate(*problem, runs=12, seed=0, stopping="mixture")
    assert betting.correct.all() and betting.mean_samples < 0.6 * mixture.mean_samples


def test_a_piece_on_demand_that_is_not_the_hardest_must_pass_too():
    """Arm 2's rewards come in blocks that lack the leader, so no bet can be made on them."""
    engine = Engine(HardestOnDemand(3), 0.01, stopping="betting")
    engine.restart(0)
    means = [1.0, 0.0, -0.2]
    accepted = [engine.observe(arm, means[arm]) for arm in [0, 1, 2] + [2] * 24 + [0, 1] * 36]
    monitor = engine.monitor
    values = [(1 - means[arm]) ** 2 / (2 / monitor.tally.counts[[0, arm]]).sum() for arm in (1, 2)]
    assert values[0] < values[1]
    assert monitor.rule.keeper.open(0).pieces.accounts.peak[0] > math.log(3 / (0.84 * 0.87 * 0.01))
    assert not any(accepted) and not monitor.read().passed


class _Searched(PlainBestArm):
    def pieces_within(self, answer, weights, mu, limit):
        return self.pieces(answer)


def test_bets_list_the_pieces_as_the_test_does_where_arms_differ_in_range():
    structure = _Searched(3, [purex.Bounded(0, 1), purex.Bounded(0, 2), purex.Bounded(0, 1)])
    rng = np.random.default_rng(0)
    result = purex.run(
        structure, lambda arm: [0.2, 0.8, 0.4][arm] + rng.uniform(-0.2, 0.2), stopping="betting"
    )
    assert (result.decided, result.answer) == (True, 1)


def test_an_older_method_called_answers_is_no_hook():
    class Older(PlainBestArm):
        def answers(self, mu):
            raise AssertionError

    assert listed_answers(Older(3)) is None


@pytest.mark.parametrize("epsilon", [0.0, 0.2], ids=["cells", "pieces"])
def test_dropping_past_answers_changes_no_run(monkeypatch, epsilon):
    def counts():
        structure, means = purex.BestArm(12, epsilon=epsilon), np.linspace(0, 2, 12)
        return purex.simulate(structure, means, runs=3, seed=0, stopping="betting").counts

    expected = counts()
    monkeypatch.setattr(keeper, "_MOST_KEPT_PIECES", 0)
    assert counts().tolist() == expected.tolist()


@pytest.mark.parametrize("labels", [[0], [0, 0], [0, 1], [0, 3], [0, [2]], [0, 2, 2]], ids=str)
def test_only_the_other_answers_are_labels_of_cells(labels):
    places = {2: 0, 1: 1, 0: 2}
    assert cells_of_pieces(places, 1, [0, 2]).tolist() == [2, 0]
    assert cells_of_pieces(places, 1, labels) is None


def test_a_closed_form_with_too_few_rows_for_the_cells_is_refused():
    class Short(purex.BestArm):
        def _rivals(self, answer):
            return super()._rivals(answer)[:-1]

    with pytest.raises(purex.StructureError, match=r"gives 1 rows .* has 2 pieces"):
        purex.simulate(Short(3), [0, 1, 0], runs=1, seed=0)


@pytest.mark.parametrize(("n_arms", "is_served"), [(20, False), (1000, True)])
def test_among_many_pieces_one_that_barely_passes_on_the_totals_is_still_served(n_arms, is_served):
    """Otherwise a few such pieces fail again after each block, and a large run drags on."""
    engine = Engine(purex.BestArm(n_arms), 0.01)
    engine.restart(0)
    for _ in range(2 * n_arms):
        arm = engine.ask()
        engine.observe(arm, float(arm == 0))
    book = engine.monitor.rule.keeper.book
    needed = math.log(1 / (0.92 * 0.01))
    book.cells.by_totals[1], book.cells.by_totals[2] = needed + 1, needed + 5
    pulls = np.bincount([engine.ask() for _ in range(5 * n_arms)], minlength=n_arms)
    assert (pulls[1] > 0, pulls[2] > 0) == (is_served, False)
