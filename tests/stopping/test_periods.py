"""Bets and bounds by periods: their expectations are summed over every outcome, under drift."""

import itertools
import math
import pickle

import numpy as np
import pytest
from scipy import stats

import purex
from purex.engine.control import compare_with_control
from purex.engine.outlook import remaining_periods
from purex.engine.result import result_of
from purex.estimation.periods import Period
from purex.estimation.totals import totals_of
from purex.evidence.monitor import Monitor
from purex.evidence.periods import PeriodMonitor, monitor_of_periods, obstacle_to_periods
from purex.sampling.split import checked_split, next_split
from purex.stopping.betting.periods.averages import Average
from purex.stopping.betting.periods.factors import log_sum
from purex.stopping.mixture import Mixture
from purex.structures.resizing import with_arm_added, without_arm

BERNOULLI = purex.Bernoulli()


def period(counts, means, split=None, sd=0.0):
    counts = np.array(counts, dtype=float)
    shares = None if split is None else np.array(split, dtype=float)
    return Period(counts, np.array(means, dtype=float), counts * np.square(sd), shares)


def outcomes(structure, split, laws):
    """Each period that these visitors can give, with its chance.

    A visitor's law lists, for each action, pairs of a chance and the rewards of the pull.
    """
    actions, chances = structure.actions(), {}
    options = [
        [(split[j] * chance, j, rewards) for j, own in enumerate(law) for chance, rewards in own]
        for law in laws
    ]
    for path in itertools.product(*options):
        key = tuple(sorted(step[1:] for step in path))
        chances[key] = chances.get(key, 0.0) + math.prod(step[0] for step in path)
    for key, chance in chances.items():
        arms = np.array([arm for action, _ in key for arm in actions[action]])
        rewards = np.array([reward for _, own in key for reward in own], dtype=float)
        yield chance, Period(*totals_of(structure.n_arms, arms, rewards), np.array(split))


def coins(*means):
    return [[(mean, (1,)), (1 - mean, (0,))] for mean in means]


def expected_factor(structure, answer, piece, past, periods):
    monitor, total = PeriodMonitor(structure, 0.05), 0.0
    monitor.add_periods(past)
    before = monitor.accounts.of(answer, piece).log_wealth
    for chance, last in periods:
        monitor.clear_periods()
        monitor.add_periods([*past, last])
        total += chance * math.exp(monitor.accounts.of(answer, piece).log_wealth - before)
    return total


PASTS = {"first": [], "misled": [period([40, 40], [0.7, 0.2], [0.5, 0.5])]}


@pytest.mark.parametrize("past", PASTS.values(), ids=PASTS)
@pytest.mark.parametrize("epsilon", [0.0, 0.1])
def test_a_bet_by_the_split_is_fair_however_each_visitor_differs(past, epsilon):
    structure = purex.BestArm(2, BERNOULLI, epsilon=epsilon)
    on_the_edge = [coins(base, base + epsilon) for base in (0.02, 0.85, 0.4, 0.85)]
    found = expected_factor(structure, 0, 0, past, outcomes(structure, [0.3, 0.7], on_the_edge))
    assert found == pytest.approx(1, abs=2e-4) and found <= 1
    outside = [coins(base + 0.1, base) for base in (0.02, 0.85, 0.4, 0.85)]
    assert expected_factor(structure, 0, 0, past, outcomes(structure, [0.3, 0.7], outside)) > 1


def test_the_bets_against_a_cell_are_fair_while_its_arm_stays_best():
    structure = purex.BestArm(3, BERNOULLI)
    past = [period([40] * 3, [0.5, 0.45, 0.2], [1 / 3] * 3)]
    tied = [coins(base, base, base) for base in (0.05, 0.9, 0.4)]
    found = expected_factor(structure, 0, 1, past, outcomes(structure, [0.2, 0.3, 0.5], tied))
    assert found == pytest.approx(1, abs=2e-4) and found <= 1


def test_a_bet_on_revenue_is_fair():
    structure = purex.BestArm(2, purex.Bounded(0, 100))
    past = [period([50, 50], [30, 10], [0.5, 0.5], sd=5.0)]
    laws = [
        [[(0.5, (0,)), (0.5, (2 * mean,))], [(1 - mean / 100, (0,)), (mean / 100, (100,))]]
        for mean in (5, 45, 20)
    ]
    assert 0.9 < expected_factor(structure, 0, 0, past, outcomes(structure, [0.6, 0.4], laws)) <= 1


@pytest.mark.parametrize("independent", [False, True])
def test_a_bet_on_two_outcomes_of_one_visitor_is_fair(independent):
    structure = purex.GuardedBestArm(2, 0.1, BERNOULLI, independent=independent)
    # The rival looked both worse and too risky, so the bet is on all four arms.
    past = [period([200] * 4, [0.6, 0.2, 0.3, 0.6], [0.5, 0.5])]
    monitor = monitor_of_periods(structure, past, 0.05)
    account = monitor.accounts.of(0, 0)
    assert len(monitor.accounts.wagers(account, 1, np.ones(4))[0].face.arms) >= 2

    def opposed(gain, risk):
        if independent:
            pairs = itertools.product(*coins(gain, risk))
            return [(p * q, first + second) for (p, first), (q, second) in pairs]
        return [(gain, (1, 0)), (risk, (0, 1)), (1 - gain - risk, (0, 0))]

    laws = [
        [opposed(gain, risk), opposed(gain, risk + 0.1)] for gain, risk in ((0.1, 0.8), (0.8, 0.05))
    ]
    assert 0.9 < expected_factor(structure, 0, 0, past, outcomes(structure, [0.5, 0.5], laws)) <= 1


@pytest.mark.parametrize(
    "family", [BERNOULLI, purex.Poisson(), purex.Gaussian([1.0, 4.0])], ids=repr
)
@pytest.mark.parametrize("has_past", [False, True])
def test_a_bet_by_the_counts_is_fair_after_the_level_has_moved(family, has_past):
    counts, mean = np.array([3, 5]), 0.6
    laws = []
    for arm, count in enumerate(counts):
        if isinstance(family, purex.Gaussian):
            nodes, weights = np.polynomial.hermite_e.hermegauss(12)
            means = mean + nodes * math.sqrt(family.variances[arm] / count)
            laws.append(list(zip(weights / weights.sum(), means, strict=True)))
        else:
            law = stats.binom(count, mean) if family is BERNOULLI else stats.poisson(count * mean)
            sums = range(count + 1 if family is BERNOULLI else 13)
            laws.append([(law.pmf(total), total / count) for total in sums])
    periods = [(p * q, period(counts, [x, y])) for (p, x), (q, y) in itertools.product(*laws)]
    past = [period([30, 30], [0.4, 0.1])] * has_past
    assert 0.8 < expected_factor(purex.BestArm(2, family), 0, 0, past, periods) <= 1 + 1e-9


@pytest.mark.parametrize("signs", [(1.0, -1.0), (0.0, 1.0), (-1.0,)])
def test_the_mixture_behind_a_bound_is_fair_while_gaps_and_splits_move(signs):
    structure, signs = purex.BestArm(2, BERNOULLI), np.array(signs)
    monitor, arms, total = PeriodMonitor(structure, 0.05), np.arange(len(signs)), 0.0
    days = [([0.2, 0.8], (0.9, 0.1)), ([0.6, 0.4], (0.2, 0.5))]
    options = [list(outcomes(structure, split, [coins(*means)] * 2)) for split, means in days]
    # Both periods have two visitors, so their weights are in these proportions.
    weights = [math.prod(split) if len(signs) == 2 else 1.0 for split, _ in days]
    truth = np.average([signs @ np.array(means)[arms] for _, means in days], weights=weights)
    for (p, first), (q, second) in itertools.product(*options):
        monitor.clear_periods()
        monitor.add_periods([first, second])
        at_zero, slopes, origin = Average(monitor.table, arms)._mixture(signs)
        total += p * q * math.exp(log_sum(at_zero - slopes * (truth - origin)))
    assert 0.7 < total <= 1


RAMP = [period([180_000, 20_000], [0.05, 0.045]), period([100_000, 100_000], [0.09, 0.085])]


def test_a_ramp_does_not_reverse_the_verdict_the_means_or_the_lift():
    monitor = monitor_of_periods(purex.BestArm(2, BERNOULLI), RAMP, 0.05)
    result = result_of(monitor, "fws-blocks")
    assert (result.decided, result.answer) == (True, 0)
    assert result.means[0] - result.means[1] == pytest.approx(0.005)
    assert (result.intervals[:, 0] < [0.07, 0.065]).all()
    assert (result.intervals[:, 1] > [0.07, 0.065]).all()
    (gap,), (lift,), _ = compare_with_control(monitor, 0)
    base = np.average([0.05, 0.09], weights=[9000, 25000])
    assert gap.low < gap.estimate == pytest.approx(-0.005) and gap.estimate < gap.high < 0
    assert lift.low < lift.estimate == pytest.approx(-0.005 / base) and lift.high < 0
    assert pickle.loads(pickle.dumps(result)).contenders == (0,)


@pytest.mark.parametrize("base", [0.01, 0.2, 0.7])
def test_one_large_period_does_about_as_well_as_the_mixture(base):
    structure, count = purex.BestArm(3, BERNOULLI), 20_000
    gap = 4.2 * math.sqrt(2 * base * (1 - base) / count)
    monitor = monitor_of_periods(structure, [period([count] * 3, [base, base, base + gap])], 0.05)
    mixture = Monitor(structure, Mixture(), 0.05)
    mixture.load(monitor.totals())
    assert monitor.read().smallest_delta < 2 * mixture.read().smallest_delta < 0.2


@pytest.mark.parametrize("family", [BERNOULLI, purex.Poisson(), purex.Gaussian(0.2)], ids=repr)
def test_differences_from_totals_and_from_a_period_are_a_few_standard_errors_wide(family):
    structure, means = purex.BestArm(3, family), np.array([0.25, 0.2, 0.3])
    by_period = monitor_of_periods(structure, [period([10**4] * 3, means)], 0.05)
    by_totals = Monitor(structure, Mixture(), 0.05)
    by_totals.load(by_period.totals())
    for monitor in (by_period, by_totals):
        differences, lifts, _ = compare_with_control(monitor, 1)
        assert [each.arm for each in lifts] == [0, 2]
        assert [each.estimate for each in lifts] == pytest.approx([0.25, 0.5])
        for gap, lift in zip(differences, lifts, strict=True):
            radii = np.array([gap.estimate - gap.low, gap.high - gap.estimate]) / math.sqrt(0.4e-4)
            assert (radii > 2.5).all() and (radii < 4.8).all()
            assert lift.low < gap.low / 0.2 and gap.high / 0.2 < lift.high


def test_a_lift_is_unbounded_if_the_control_may_have_a_mean_of_zero():
    monitor = monitor_of_periods(
        purex.BestArm(3, BERNOULLI), [period([500, 500, 0], [0, 0.3, 0])], 0.05
    )
    (gap, unseen), (lift, unknown), _ = compare_with_control(monitor, 0)
    assert gap.low > 0 and lift.low > 1 and lift.high == math.inf and math.isnan(lift.estimate)
    assert (unseen.low, unseen.high) == (-1, 1) and unknown.low == -1


FEATURES = [[1, 0], [0, 1], [0.6, 0.6]]
RUNS = {
    "epsilon": (purex.BestArm(3, BERNOULLI, epsilon=0.05), [0.3, 0.3, 0.1]),
    "top-m": (purex.TopM(4, 2, purex.Poisson()), [1.0, 2.0, 1.2, 1.5]),
    "threshold": (purex.Threshold(2, 1e6, purex.Gaussian(4.0)), [1e6 - 0.5, 1e6 + 0.5]),
    "control": (purex.BeatsControl(3, BERNOULLI, control=1, margin=-0.03), [0.2, 0.2, 0.1]),
    "guardrail": (purex.GuardedBestArm(3, 0.03, BERNOULLI), [0.2, 0.02, 0.27, 0.02, 0.33, 0.12]),
    "safe": (purex.SafeBestArm(2, 0.3, [purex.Gaussian(), BERNOULLI]), [1.0, 0.4, 0.5, 0.2]),
    "linear": (purex.LinearBestArm(FEATURES), [1.0, 0.5]),
    "monotone": (purex.MonotoneThreshold(3, 0.4, BERNOULLI), [0.2, 0.35, 0.5]),
}


@pytest.mark.parametrize(("structure", "model"), RUNS.values(), ids=RUNS)
def test_any_structure_is_decided_about_as_soon_as_by_tickets(structure, model):
    monitor, rng = PeriodMonitor(structure, 0.01), np.random.default_rng(0)
    means, actions = structure.arm_means(np.array(model)), structure.actions()
    size = round(purex.forecast(structure, model).samples / 4)
    while not monitor.read().passed:
        assert len(monitor.periods) < 14
        split = next_split(monitor)
        arms = np.concatenate([actions[j] for j in rng.choice(len(split), size, p=split)])
        rewards = structure.family.sample(rng, arms, means[arms])
        monitor.add_period(Period(*totals_of(len(means), arms, rewards), split))
    assert structure.is_correct(monitor.read().answer, np.array(model))
    assert result_of(monitor, "fws-blocks").samples == size * len(monitor.periods)


def test_revenue_pays_for_its_spread_and_not_its_range():
    def periods_needed(sd):
        monitor = PeriodMonitor(purex.BestArm(2, purex.Bounded(0, cap=500)), 0.05)
        while not monitor.read().passed:
            monitor.add_period(period([2000, 2000], [3.0, 3.9], [0.5, 0.5], sd))
        return len(monitor.periods)

    assert periods_needed(10.0) <= 3 and periods_needed(45.0) >= 12


def test_the_test_of_a_split_is_an_exact_binomial_one():
    monitor = PeriodMonitor(purex.BestArm(2, BERNOULLI), 0.05)
    least = int(stats.binom.ppf(1e-4 / 4, 1000, 0.3))
    assert monitor.mismatch(period([least, 1000 - least], [0, 0], [0.3, 0.7])) == ""
    assert "30.0% got" in monitor.mismatch(period([least - 1, 1001 - least], [0, 0], [0.3, 0.7]))
    assert monitor.mismatch(period([1, 999], [0, 0], [0, 1]))
    assert monitor.mismatch(period([0, 999], [0, 0], [0, 1])) == ""


def test_the_assumptions_say_which_periods_may_drift_within():
    monitor = PeriodMonitor(purex.BestArm(2, BERNOULLI), 0.05)
    monitor.add_period(period([500, 500], [0.1, 0.1], [0.5, 0.5]))
    assert "within a period too, so long as the answer stays the same." in monitor.assumptions()[0]
    monitor.add_period(period([900, 100], [0.1, 0.1], [0.5, 0.5]))
    assert monitor.assumptions()[1].startswith("In 1 of the 2 periods")
    assert len(monitor.warnings()) == 1 and monitor.table.weights[1].tolist() == [900, 100]
    counts = monitor_of_periods(
        purex.BestArm(2, purex.Poisson(), epsilon=0.1), [period([5, 5], [1, 1], [0.5, 0.5])], 0.05
    )
    assert "from one period to the next" in counts.assumptions()[0]
    assert "wrong for the same reason" in counts.assumptions()[0]


def test_a_split_follows_the_close_arms_within_its_bounds():
    monitor = PeriodMonitor(purex.BestArm(4, BERNOULLI), 0.05)
    assert next_split(monitor).tolist() == [0.25] * 4
    monitor.add_period(period([2000] * 4, [0.1, 0.1, 0.2, 0.21]))
    assert next_split(monitor) == pytest.approx([0.05, 0.05, 0.45, 0.45], abs=0.02)
    bounded = next_split(monitor, floor=0.1, fixed={0: 0.3})
    assert bounded[:2].tolist() == [0.3, 0.1] and bounded.sum() == pytest.approx(1)
    for bounds in ({"floor": 0.3}, {"fixed": {0: 25}}, {"fixed": {4: 0.1}}, {"floor": -1}):
        with pytest.raises(purex.InputError):
            next_split(monitor, **bounds)
    assert checked_split([33, 33, 33], 3) == pytest.approx([1 / 3] * 3)
    for shares in ([0.5, 0.4], [150, -50], [1.0], [0.5, math.nan]):
        with pytest.raises(purex.InputError):
            checked_split(shares, 2)


def test_the_outlook_is_the_periods_that_the_estimates_would_take():
    monitor = PeriodMonitor(purex.BestArm(2, BERNOULLI), 0.05)
    assert remaining_periods(monitor) is None
    day = period([1500, 1500], [0.05, 0.055])
    monitor.add_periods([day] * 5)
    expected = remaining_periods(monitor)
    while not monitor.read().passed:
        monitor.add_period(day)
    assert len(monitor.periods) - 5 == pytest.approx(expected, rel=0.15)
    monitor.clear_periods()
    monitor.add_period(period([1500, 1500], [0.05, 0.05]))
    assert remaining_periods(monitor) == math.inf


def test_comparisons_keep_their_evidence_when_arms_change_and_all_pairs_share_delta():
    structure = purex.BestArm(5, BERNOULLI)
    days = [period([900] * 5, [0.3, 0.1, 0.2, 0.25, 0.1], [0.2] * 5)] * 2
    monitor = monitor_of_periods(structure, days, 0.05)
    pair = [Period(*(each[2:4] for each in day[:3]), np.full(2, 0.5)) for day in days]
    wealth = (
        monitor_of_periods(purex.BestArm(2, BERNOULLI), pair, 0.05).accounts.of(1, 0).log_wealth
    )
    fewer = monitor.without_arm(0, without_arm(structure, 0))
    more = fewer.with_arm_added(with_arm_added(fewer.structure))
    for changed, n_pairs in ((fewer, 10), (more, 15)):
        assert changed.accounts.of(2, 1).log_wealth == pytest.approx(wealth, rel=1e-12)
        assert changed.needed(2) == pytest.approx(math.log(n_pairs / 0.05))
        assert "The arms have changed" in changed.assumptions()[-1]
    assert fewer.read().answer == 2 and not more.read().passed
    empty = PeriodMonitor(structure, 0.05).without_arm(0, fewer.structure)
    assert empty.needed(0) == pytest.approx(math.log(1 / 0.05))


def test_other_structures_pay_for_each_set_and_start_afresh_with_a_new_arm():
    structure = purex.GuardedBestArm(4, 0.05, BERNOULLI, control=2)
    day = period([3000] * 8, [0.1, 0.1, 0.3, 0.1, 0.2, 0.1, 0.1, 0.1])
    fewer = monitor_of_periods(structure, [day] * 2, 0.05).without_arm(0, without_arm(structure, 0))
    assert fewer.structure.control == 1 and (fewer.read().passed, fewer.read().answer) == (True, 0)
    assert fewer.needed(0) == pytest.approx(math.log(2 * 4 / 0.05))
    assert fewer.with_arm_added(with_arm_added(fewer.structure)).accounts.of(0, 1).peak == 0


def test_a_structure_is_resized_only_if_that_is_unambiguous():
    uneven = purex.BestArm(3, purex.Gaussian([1, 2, 3]), epsilon=0.1)
    assert without_arm(uneven, 1).family.variances.tolist() == [1, 3]
    assert without_arm(uneven, 1).epsilon == 0.1
    mixed = with_arm_added(purex.SafeBestArm(2, 0.3, [purex.Poisson(), BERNOULLI]))
    assert mixed.family.of_arm(5) is BERNOULLI

    class Against(purex.BestArm):
        def __init__(self, n_arms, baseline=2):
            super().__init__(n_arms)

    for change, reason in (
        (lambda: with_arm_added(uneven), "differ in family or variance"),
        (lambda: with_arm_added(purex.LinearBestArm(FEATURES)), "features"),
        (lambda: with_arm_added(purex.CheapestGoodArm([1, 2], 0.1)), "not built from n_arms"),
        (lambda: without_arm(purex.BeatsControl(3), 0), "control cannot be dropped"),
        (lambda: without_arm(purex.BestArm(2), 0), "at least 2 arms"),
        (lambda: without_arm(Against(4), 0), "may be the index of an arm"),
    ):
        with pytest.raises(purex.InputError, match=reason):
            change()


def test_what_periods_cannot_serve_is_refused():
    for family in (purex.Gaussian("unknown"), purex.Exponential()):
        assert obstacle_to_periods(purex.BestArm(2, family))
        with pytest.raises(purex.InputError, match="Tickets serve it"):
            PeriodMonitor(purex.BestArm(2, family), 0.05)
    monitor = monitor_of_periods(purex.BestArm(2, BERNOULLI), RAMP, 0.05)
    with pytest.raises(purex.InputError, match="only periods"):
        monitor.load(monitor.totals())
