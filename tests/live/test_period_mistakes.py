"""Periods that are repeated, respelt or short of visitors, and arms that change after a peek."""

import itertools
import math

import numpy as np
import pytest
from scipy.stats import binom

import purex
from purex.stopping.betting.periods import shortfall

BERNOULLI = purex.Bernoulli()
N = [1000, 1000]
DAYS = [[0.05, 0.062], [0.048, 0.055], [0.053, 0.06]]


def new(structure=None, **settings):
    return purex.Experiment(structure or purex.BestArm(2, BERNOULLI), 0.05, **settings)


@pytest.mark.parametrize("loss", [0.0, 0.1])
def test_a_steady_loss_of_visitors_withdraws_the_guarantee(loss):
    experiment, rng = new(), np.random.default_rng(0)
    for day in range(40):
        n = rng.multinomial(1000, experiment.split(day, shares=[0.5, 0.5]))
        won = rng.binomial(n, 0.3)
        n[1] -= rng.binomial(n[1] - won[1], loss)
        experiment.tell_period(n, won / n, period=day)
    failures = ("the counts do not match the splits",) if loss else ()
    assert experiment.result().failed_assumptions == failures


def test_false_alarms_of_the_cumulative_test_summed_over_every_outcome(monkeypatch):
    monkeypatch.setattr(shortfall, "FALSE_ALARM", 0.3)
    chance = 0.0
    for first, second in itertools.product(range(31), repeat=2):
        # The second split depends on the first counts.
        shares = np.array([0.5, 0.3 if first > 15 else 0.6])
        pulls = np.array([[first, 30 - first], [second, 30 - second]], dtype=float)
        if shortfall.first_misfit(pulls, np.column_stack([shares, 1 - shares])):
            chance += binom.pmf([first, second], 30, shares).prod()
    assert 0 < chance <= 0.3


def test_only_the_last_counts_can_be_a_retry_and_the_result_says_so(tmp_path):
    quiet, other = ([95, 5], [0.0, 0.0]), ([95, 5], [1 / 95, 0.0])
    with new(store=tmp_path / "t.db") as experiment:
        assert all(experiment.tell_period(*day) for day in (quiet, other, quiet))
        assert not experiment.result().warnings
    for _ in range(2):
        with purex.Experiment.open(tmp_path / "t.db") as experiment:
            assert not experiment.tell_period(*quiet)
    with purex.Experiment.open(tmp_path / "t.db") as experiment:
        assert experiment.result().samples == 300
        assert "period 3 came again with no label. " in experiment.result().warnings[0]
        assert [experiment.tell_period(N, DAYS[0]) for _ in range(2)] == [True, False]
        assert "period 4 came again" in experiment.result().notes[-1]


@pytest.mark.parametrize(
    ("sizes", "n_accepted"), [([N] * 3, 1), ([[1012, 987], [995, 1031], [978, 1004]], 0)]
)
def test_a_script_that_starts_again_is_stopped(sizes, n_accepted):
    experiment = new()
    with pytest.raises(purex.InputError, match=f"very counts of period {n_accepted + 1}"):
        for day, n in zip(DAYS * 2, sizes * 2, strict=True):
            experiment.split(shares=[0.5, 0.5])
            experiment.tell_period(n, np.rint(np.multiply(day, n)) / n)
    assert len(experiment.periods()) == 3 + n_accepted
    assert sum("exactly those" in text for text in experiment.result().warnings) == n_accepted


def test_a_respelt_date_finds_its_period_or_is_refused():
    experiment = new()
    experiment.split("2026-03-02")
    assert experiment.tell_period(N, DAYS[0], period="3/2/2026")
    assert [period.label for period in experiment.periods()] == ["2026-03-02"]
    with pytest.raises(purex.InputError, match=r"already has.*another day"):
        experiment.tell_period(N, DAYS[1], period="3/2/2026")
    with pytest.raises(purex.InputError, match="another day"):
        experiment.split("2/3/2026")
    experiment.split("2026-02-03")
    with pytest.raises(purex.InputError, match="may mean"):
        experiment.tell_period(N, DAYS[1], period="3/2/2026")
    labels = ("4/5/2026", "5/4/2026", "04/05/26")
    told = [experiment.tell_period(N, DAYS[2], period=label) for label in labels]
    assert told == [True, True, False]


@pytest.mark.parametrize("label", ["monday", None])
def test_a_drop_is_charged_once_a_period_has_begun(label):
    names = list("abcd")
    counts = dict.fromkeys(names, 1000), dict.fromkeys(names, 0.1)
    early, during, after = (new(purex.BeatsControl(4, BERNOULLI), arms=names) for _ in range(3))
    early.drop_arm("d")
    for experiment in (early, during, after):
        experiment.split(label)
    during.drop_arm("d")
    for experiment in (early, during, after):
        experiment.tell_period(*counts, period=label)
    after.drop_arm("d")
    free, *charged = (each._state.by_period.monitor.needed(()) for each in (early, during, after))
    assert free + math.log(1.3) < charged[0] == charged[1]


@pytest.mark.parametrize("labels", [("mon", "tue"), (None, None)])
def test_periods_that_began_before_an_addition_are_no_evidence_after_it(labels):
    question = purex.make("pareto-set", n_items=2, n_objectives=2, family="bernoulli")
    experiment = new(question, arms=["a", "b"])
    for label in labels:
        experiment.split(label, shares=[0.5, 0.5])
    experiment.add_arm("c")
    for label, n in zip(labels, (500, 510), strict=True):
        experiment.tell_period({"a": n, "b": n}, {"a": [0.1] * 2, "b": [0.9] * 2}, period=label)
    experiment.split(shares=[1 / 3] * 3)
    experiment.tell_period([50] * 3, [[0.1, 0.1], [0.9, 0.9], [0.2, 0.2]])
    assert experiment.result().n_periods == 3
    assert experiment._state.by_period.monitor.accounts.changes.added_after == 2


def test_an_impossible_sd_is_refused_and_a_rounded_one_is_not():
    question = purex.BestArm(2, purex.Bounded(0, cap=500))
    with pytest.raises(purex.InputError, match=r"is 900, but.*at most 44\.6.*cap"):
        new(question).tell_period(N, [3, 4], [20, 900])
    assert new(question).tell_period(N, [3, 4], [20, 47])
    assert new().tell_period([2, 1000], [0.5, 0.0], [0.71, 0.03])
    new(question).add_summary(0, 1000, 4, 900)


def test_a_lift_of_rates_is_never_below_the_loss_of_everything():
    rng = np.random.default_rng(0)
    table = {"item": range(400), "a": rng.random(400) < 0.3, "b": rng.random(400) < 0.01}
    (lift,) = purex.analyze(table, control="a").lifts
    assert -1.0 == lift.low <= lift.estimate <= lift.high
