"""A stopping rule may keep state, and reading a monitor changes nothing."""

import numpy as np
import pytest
from problems import GAUSSIAN, L2, LINEAR, PlainBestArm

import purex
from purex.arrays import Floats
from purex.engine.engine import Engine
from purex.native.callbacks import bind
from purex.native.kernels import kernel
from purex.native.structs import Struct
from purex.stopping.base import CompiledStoppingRule, Evidence

STREAK = 4


class _Streak(Struct):
    evidence: Evidence
    length: Floats


@kernel
def _observe(streak, _):
    won = streak.evidence.observation.rewards[0] > 0.0
    streak.length[0] = streak.length[0] + 1.0 if won else 0.0


@kernel
def _evaluate(streak, piece):
    streak.evidence.statistic = streak.length[0]
    streak.evidence.threshold = STREAK - 0.5


class AfterAStreak(purex.StoppingRule):
    """Stops after some rewards of 1 in a row, which no totals could tell."""

    def compile(self, projector, evidence):
        streak = _Streak(evidence=evidence, length=np.zeros(1))
        return CompiledStoppingRule(
            evaluate=bind(_evaluate, streak),
            observe=bind(_observe, streak),
            state=(streak.length,),
            screenable=False,
        )


def _experiment(**options):
    question = purex.BestArm(2, purex.Bernoulli())
    return purex.Experiment(question, sampling="uniform", stopping=AfterAStreak(), **options)


def test_a_rule_sees_every_reward_in_the_order_of_the_tickets(tmp_path):
    rewards = [1, 1, 1, 0, 1, 0, 1, 1, 1, 1, 0, 1]
    experiment = _experiment(store=tmp_path / "trial.db")
    outcomes = list(zip(experiment.ask(len(rewards)), rewards, strict=True))
    experiment.settle(reversed(outcomes[:8]))
    assert (experiment.result().decided, experiment.result().statistic) == (False, 2)

    reopened = purex.Experiment.open(tmp_path / "trial.db", stopping=AfterAStreak())
    for ticket, reward in reversed(outcomes[8:]):
        assert not reopened.result().decided
        reopened.tell(ticket, reward)
    assert (reopened.result().decided, reopened.result().samples_used) == (True, 10)


def test_a_rule_starts_each_run_afresh():
    question = purex.BestArm(2, purex.Bernoulli())
    runs = purex.simulate(question, [1, 1], runs=3, sampling="uniform", stopping=AfterAStreak())
    assert runs.samples.tolist() == [STREAK] * 3


@kernel
def _lose_the_first_piece(evidence, piece):
    evidence.threshold = np.nan if piece == 0 else 1.0


class LosesAPiece(purex.StoppingRule):
    def compile(self, projector, evidence):
        evaluate = bind(_lose_the_first_piece, evidence)
        return CompiledStoppingRule(evaluate=evaluate, screenable=False)


def test_a_piece_whose_threshold_is_not_a_number_does_not_pass():
    experiment = purex.Experiment(purex.BestArm(3), stopping=LosesAPiece())
    for arm, mean in enumerate([1.0, 0.0, 0.0]):
        experiment.add_summary(arm, 1000, mean)
    assert not experiment.result().decided


def test_a_rule_with_state_refuses_totals():
    experiment = _experiment()
    with pytest.raises(purex.InputError, match="cannot take totals"):
        experiment.add_summary(1, 100, 0.5)
    assert experiment.result().samples == 0


@pytest.mark.parametrize(
    "problem",
    [
        GAUSSIAN,
        LINEAR,
        L2,
        (purex.BestArm(3, purex.Gaussian("unknown")), [0.2, 0.6, 0.3]),
        (PlainBestArm(3, purex.Poisson()), [1, 1.4, 1.1]),
    ],
    ids=lambda problem: repr(problem[0]),
)
def test_reading_changes_no_later_choice(problem):
    structure, truth = problem
    means = structure.arm_means(np.array(truth, dtype=float))
    read, unread = (Engine(structure, 0.01) for _ in range(2))
    rng = np.random.default_rng(0)
    for t in range(1500):
        arm = read.ask()
        assert unread.ask() == arm
        (reward,) = structure.family.sample(rng, np.array([arm]), means[[arm]])
        assert read.observe(arm, reward) == unread.observe(arm, reward)
        if t % 7 == 0:
            assert read.monitor.read() == read.monitor.read()
            read.monitor.fitted()
