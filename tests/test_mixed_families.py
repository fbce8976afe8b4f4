"""A family for each arm, from the constructor to the verdict."""

import math
import pickle

import numpy as np
import pytest
from scipy import optimize, special, stats

import purex
from purex.families.mixed import Mixed
from purex.simulation.fingerprint import digest
from purex.testing import check_structure

BERNOULLI, POISSON, REVENUE = purex.Bernoulli(), purex.Poisson(), purex.Bounded(0, 500)
FOUR = [BERNOULLI, REVENUE, purex.Gaussian(4), POISSON]
# These are the revenue and the failure rate of three items. The second is the best safe one.
CHECKOUT = [100, 0.1, 300, 0.15, 400, 0.7]


def checkout(family=(REVENUE, BERNOULLI)):
    return purex.SafeBestArm(3, cap=0.4, family=family)


def test_a_list_becomes_the_simplest_family_that_says_the_same():
    def family_of(*families):
        return purex.Structure(len(families), list(families)).family

    assert family_of(BERNOULLI, purex.Bernoulli()) == BERNOULLI
    assert family_of(purex.Gaussian(1), purex.Gaussian(4)) == purex.Gaussian([1, 4])
    unknown = [purex.Gaussian("unknown", true_variances=v) for v in (1, 4)]
    assert family_of(*unknown) == purex.Gaussian("unknown", true_variances=[1, 4])
    mixed = family_of(*FOUR)
    assert isinstance(mixed, Mixed)
    assert [mixed.of_arm(arm) for arm in range(4)] == FOUR
    assert mixed.scales(4).tolist() == [1, 1, 0.25, 1]
    assert pickle.loads(pickle.dumps(mixed)) == mixed != family_of(*FOUR[::-1])
    by_name = purex.make("best-arm", 4, ["bernoulli", REVENUE, purex.Gaussian(4), "poisson"])
    assert by_name.family == mixed


@pytest.mark.parametrize(
    ("family", "message"),
    [
        ([BERNOULLI] * 3, "3 families for 2 arms"),
        ([], "0 families for 2 arms"),
        ([BERNOULLI, "poisson"], "family of arm 1 must be an object"),
        ([BERNOULLI, purex.Gaussian("unknown")], "unknown for every arm.*Bounded"),
        ([purex.Gaussian(), purex.Gaussian("unknown")], "unknown for every arm"),
        ([BERNOULLI, purex.Gaussian([1, 2, 3])], "3 variances for 2 arms"),
        ([BERNOULLI, purex.Family()], "must set divergence_name"),
        ([POISSON, purex.Exponential()], "cannot be compared.*Bounded"),
    ],
)
def test_a_list_that_cannot_work_is_refused(family, message):
    with pytest.raises(purex.InputError, match=message):
        purex.BestArm(2, family)


def test_what_needs_one_family_refuses_several():
    with pytest.raises(purex.InputError, match="Linear models need Gaussian"):
        purex.LinearBestArm(np.eye(2), family=[purex.Gaussian(), POISSON])
    with pytest.raises(purex.InputError, match="Duels need"):
        purex.DuelingTopM(3, 1, [BERNOULLI, BERNOULLI, REVENUE])
    with pytest.raises(purex.InputError, match="between 0 and 1 for Bernoulli"):
        purex.Threshold(2, 3.0, [REVENUE, BERNOULLI])


def test_each_arm_has_its_own_divergence_range_and_draws():
    family = purex.Structure(4, FOUR).family
    mu, lam = np.array([0.2, 100, -1, 3]), np.array([0.5, 250, 1, 2])
    coin = special.rel_entr(0.2, 0.5) + special.rel_entr(0.8, 0.5)
    assert family.divergence(mu, lam) == pytest.approx([coin, coin, 0.5, special.kl_div(3, 2)])
    with pytest.raises(purex.InputError, match=r"mean 2 of arm 0 .* Bernoulli"):
        family.check_means(np.full(4, 2.0))
    n = 20_000
    arms = np.tile(np.arange(4), (n, 1))
    rewards = family.sample(np.random.default_rng(0), arms, mu[arms])
    variances = np.array([0.16, 100 * 400, 4, 3])
    assert (np.abs(rewards.mean(axis=0) - mu) < 4 * np.sqrt(variances / n)).all()
    assert rewards.var(axis=0) == pytest.approx(variances, rel=0.05)  # That is four errors.


def test_a_fingerprint_tells_lists_apart_and_not_their_objects():
    fresh = [each for _ in range(3) for each in (purex.Bounded(0, 500), purex.Bernoulli())]
    assert digest(checkout()) == digest(checkout(fresh))
    assert digest(checkout()) != digest(checkout([purex.Bounded(0, 501), BERNOULLI]))


def test_the_characteristic_time_of_two_unlike_arms():
    def value(share):
        def cost(level):
            coin = special.rel_entr(0.3, level) + special.rel_entr(0.7, 1 - level)
            return share * special.kl_div(0.9, level) + (1 - share) * coin

        return optimize.minimize_scalar(cost, bounds=(0.3, 0.9), options={"xatol": 1e-10}).fun

    best = optimize.minimize_scalar(lambda share: -value(share), bounds=(0, 1))
    bound = purex.lower_bound(purex.BestArm(2, [POISSON, BERNOULLI]), [0.9, 0.3])
    assert bound.characteristic_time == pytest.approx(-1 / best.fun, rel=1e-5)
    assert bound.allocation[0] == pytest.approx(best.x, abs=5e-3)


def test_a_simulation_is_right_and_does_not_depend_on_an_objectives_unit():
    def samples(unit):
        structure = checkout([purex.Bounded(0, 500 * unit), BERNOULLI])
        means = np.array(CHECKOUT) * np.tile([unit, 1], 3)
        simulation = purex.simulate(structure, means, 0.01, runs=20, seed=0, stopping="mixture")
        assert simulation.errors == 0
        return simulation.samples

    bound = purex.lower_bound(checkout(), CHECKOUT)
    assert bound.answer == 1
    assert 1 < samples(1).mean() / (bound.characteristic_time * math.log(100)) < 10
    assert samples(2.0**-30).mean() == pytest.approx(samples(1).mean(), rel=0.1)


@pytest.mark.parametrize("stopping", ["betting", "mixture", "kaufmann-koolen"])
def test_errors_are_rare_at_a_near_tie_of_unlike_arms(stopping):
    structure = purex.BestArm(3, [BERNOULLI, POISSON, purex.Gaussian(0.01)])
    runs, delta = 400, 0.2
    simulation = purex.simulate(
        structure, [0.3, 0.3, 0.300001], delta, runs=runs, budget=1000, seed=0, stopping=stopping
    )
    assert stats.binomtest(simulation.errors, runs, delta, alternative="greater").pvalue > 1e-3


class OnDemand(purex.Structure):
    mixes_families = True

    def answer(self, mu):
        return int(mu.argmax())

    def pieces_within(self, answer, weights, mu, limit):
        yield 1 - answer

    def constraints(self, answer, piece, lam):
        return [lam[piece] >= lam[answer]]


def test_the_evidence_on_demand_is_just_under_the_mixture_of_both_kinds_of_prior():
    n, wins, m, mean, delta = 200, 120, 50, 0.2, 0.05
    structure = OnDemand(2, [BERNOULLI, purex.Gaussian(0.25)])
    experiment = purex.Experiment(structure, delta, stopping="mixture")
    experiment.add_summary(0, n, wins / n)
    experiment.add_summary(1, m, mean)
    result = experiment.result()

    level = np.linspace(mean, wins / n, 10_001)
    beta = special.betaln(wins + 0.5, n - wins + 0.5) - special.betaln(0.5, 0.5)
    beta -= wins * np.log(level) + (n - wins) * np.log1p(-level)
    i = np.arange(12)[:, None]
    rho = 4.0**i
    normal = (m * (mean - level) / 0.5) ** 2 / (2 * (m + rho)) - np.log1p(m / rho) / 2
    mixture = special.logsumexp(beta + normal - np.log((i + 1) * (i + 2)), axis=0).min()
    assert mixture - 2 < result.statistic - result.threshold - math.log(delta) <= mixture


def test_a_stored_experiment_checks_each_reward_and_reopens_with_its_families(tmp_path):
    path = tmp_path / "checkout.db"
    rng = np.random.default_rng(0)
    with purex.Experiment(
        checkout(), 0.05, store=path, arms=["a", "b", "c"], stopping="mixture"
    ) as experiment:
        (ticket,) = experiment.ask()
        with pytest.raises(purex.InputError, match=r"0\.5 for arm .*risk.* whole number"):
            experiment.tell(ticket, [0.5, 0.5])
        with pytest.raises(purex.InputError, match=r"600 for arm .*gain.* outside the range"):
            experiment.tell(ticket, [600, 1])
        experiment.tell(ticket, [120.5, 0])
    with pytest.raises(purex.InputError, match="another structure"):
        purex.Experiment.open(path, structure=checkout([purex.Bounded(0, 501), BERNOULLI]))
    with purex.Experiment.open(path) as experiment:
        assert experiment.structure.family == checkout().family
        while tickets := experiment.ask(30):
            for ticket in tickets:
                revenue, failures = CHECKOUT[2 * ticket.action : 2 * ticket.action + 2]
                experiment.tell(ticket, [revenue + rng.uniform(-90, 90), rng.random() < failures])
        result = experiment.result()
    assert (result.answer, result.warnings) == (1, ())
    low, high = result.intervals.T
    assert ((low <= CHECKOUT) & (high >= CHECKOUT)).all()
    assert (low >= 0).all()
    assert (high <= np.tile([500, 1], 3)).all()


def test_the_checks_pass_and_catch_a_false_promise_to_mix_families():
    class Pooled(purex.BestArm):
        mixes_families = True

        def project(self, answer, piece, weights, mu):
            lam, pair = mu.copy(), [answer, piece]
            if mu[answer] > mu[piece]:
                lam[pair] = np.clip(np.average(mu[pair], weights=weights[pair] + 1e-300), 0, 1)
            return lam

    checks = ["projection_is_optimal", "arm_order_does_not_matter"]
    check_structure(checkout(), checks=checks, effort=0.3)
    with pytest.raises(AssertionError, match="projection_is_optimal"):
        check_structure(Pooled(2, [BERNOULLI, POISSON]), checks=checks, effort=0.3)
