"""The logistic link, against cvxpy's exponential cones, quadrature and exact sums."""

import itertools
import math

import cvxpy as cp
import numpy as np
import pytest
from scipy.special import expit, log_expit, logsumexp, xlogy
from scipy.stats import binom, norm

import purex
from purex import registry
from purex.estimation.totals import Totals
from purex.evidence.monitor import Monitor
from purex.projection.projector import Projector
from purex.stopping.mixture import Mixture

FEATURES = np.array([[0, 1], [0.9, 0.1], [1, 0.3], [-1, 0.5]])


class Plugin(purex.Structure):
    """The best arm from constraints alone, in a domain of some shape."""

    def __init__(self, shape):
        super().__init__(4, features=FEATURES, link="logistic")
        self.shape = shape

    def answer(self, mu):
        return int((FEATURES @ mu).argmax())

    def pieces(self, answer):
        return [rival for rival in range(4) if rival != answer]

    def constraints(self, answer, piece, lam):
        return [(FEATURES[piece] - FEATURES[answer]) @ lam >= 0]

    def domain(self, lam):
        shapes = {
            "free": [],
            "box": [lam[0] >= 0.1, lam[1] <= 0.6],
            "ball": [cp.norm(lam - [1, 0]) <= 0.9],
        }
        return shapes[self.shape]


class Sign(purex.Structure):
    """Whether the one parameter of two arms is positive."""

    def __init__(self):
        super().__init__(2, features=[[1.0], [2.5]], link="logistic")

    def answer(self, mu):
        return bool(mu[0] > 0)

    def pieces(self, answer):
        return [0]

    def constraints(self, answer, piece, lam):
        return [lam[0] <= 0] if answer else [lam[0] >= 0]


def loss(structure, counts, x, theta):
    odds = structure.features @ theta
    entropy = xlogy(x, x) + xlogy(1 - x, 1 - x)
    return counts @ (entropy - x * log_expit(odds) - (1 - x) * log_expit(-odds))


def least_loss(structure, counts, x, constraints):
    lam = cp.Variable(structure.dimension)
    odds = structure.features @ lam
    objective = counts @ (cp.logistic(odds) - cp.multiply(x, odds))
    problem = cp.Problem(cp.Minimize(objective), constraints(lam) + structure.domain(lam))
    return problem.solve(solver="CLARABEL") + counts @ (xlogy(x, x) + xlogy(1 - x, 1 - x))


class MainOnly(Mixture):
    uses_relaxation = False


def read(monitor, counts, means):
    monitor.load(Totals(np.array(counts, float), np.array(means, float), np.zeros(len(counts))))
    return monitor.read()


def result_of(structure, counts, means, arms=None):
    experiment = purex.Experiment(structure, arms=arms)
    for arm in np.flatnonzero(counts):
        experiment.add_summary(int(arm), n=int(counts[arm]), mean=float(means[arm]))
    return experiment.result()


@pytest.mark.parametrize(
    ("structure", "theta", "time"),
    [
        (purex.LogisticBestArm(FEATURES), [1, 0.3], 34.41805),
        (purex.LogisticBestArm(FEATURES * 1e6, purex.Bounded(-3, 5)), [1e-6, 3e-7], 34.41805),
        (Plugin("free"), [1, 0.3], 34.41805),
        (purex.BradleyTerry(4), [0.2, 0.6, 0, -1], 72.80926),
    ],
)
def test_characteristic_times(structure, theta, time):
    assert purex.lower_bound(structure, theta).characteristic_time == pytest.approx(time, rel=1e-5)


@pytest.mark.parametrize("shape", ["free", "box", "ball"])
def test_projections_agree_with_exponential_cones(shape):
    structure, theta = Plugin(shape), np.array([1.0, 0.3])
    projector = Projector(structure)
    x = structure.arm_means(theta)
    for weights in ([30.0, 5, 80, 1], [10.0, 0, 10, 0]):
        weights = np.array(weights)
        projector.set_inputs(weights, theta)
        for piece in range(projector.load(2)):
            label = projector.labels()[piece]
            found = projector.solve(piece)
            exact = least_loss(
                structure, weights, x, lambda lam, j=label: structure.constraints(2, j, lam)
            )
            assert found.value == pytest.approx(exact, rel=1e-4, abs=1e-6)
            if exact < math.inf:
                assert weights @ found.gradient == pytest.approx(exact, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize(
    ("counts", "means"),
    [
        ([40, 40, 40, 40, 40, 40], [0.7, 0.8, 0.9, 0.5, 0.6, 0.4]),
        ([30, 30, 30, 9, 9, 9], [1, 1, 1, 0.5, 0.6, 0.4]),  # The leader has never lost.
        ([50, 0, 0, 50, 0, 50], [1, 0, 0, 1, 0, 1]),  # No duel has gone the other way.
        ([1e7, 0, 0, 3, 0, 2], [0.6, 0, 0, 1, 0, 1]),
    ],
)
def test_the_statistic_is_the_least_loss_of_the_rewards(counts, means):
    structure, counts, x = purex.BradleyTerry(4), np.array(counts, float), np.array(means, float)
    monitor = Monitor(structure, MainOnly(), 0.05, for_reading=True)
    reading = read(monitor, counts, x)
    assert reading.answer == (0,)
    assert np.isfinite(monitor.estimator.theta).all()
    found = reading.statistic + loss(structure, counts, x, monitor.estimator.theta)
    if counts[0] == 1e7:
        # Only the few duels need move: item 2 wins 0 of 3 against 1, at the gap between 0 and 1.
        assert found == pytest.approx(-3 * math.log(0.4), abs=1e-3)
        return
    exact = min(
        least_loss(structure, counts, x, lambda lam, j=j: [lam[j] >= lam[0]]) for j in (1, 2, 3)
    )
    assert exact - 1e-3 <= found <= exact + 1e-5


def test_no_value_is_above_the_loss_at_a_point_of_the_piece():
    # Large log odds and uneven weights leave the loss nearly flat, where many digits cancel.
    rng, n_compared = np.random.default_rng(0), 0
    for _ in range(100):
        features, epsilon = rng.normal(size=(5, rng.integers(1, 4))), rng.choice([0, 0.5, 3, 9])
        projector = Projector(purex.LogisticBestArm(features, epsilon=epsilon))
        theta = rng.normal(size=features.shape[1]) * rng.choice([3, 10])
        weights, odds = 10 ** rng.uniform(0, 6, 5), features @ theta
        best = int(odds.argmax())
        projector.set_inputs(weights, theta)
        for piece in range(projector.load(best)):
            value = projector.solve(piece).value
            normal = features[projector.labels()[piece]] - features[best]
            point = theta + projector.p.shift
            point += normal * max(epsilon - normal @ point, 0) / (normal @ normal)
            moved = features @ point
            if np.mean(moved**2) <= 100**2:
                terms = [
                    expit(s * odds) * (log_expit(s * odds) - log_expit(s * moved)) for s in (1, -1)
                ]
                assert value <= weights @ sum(terms) * (1 + 1e-6) + 1e-5
                n_compared += 1
    assert n_compared > 300


def test_the_bound_is_under_the_mixture_and_its_expectation_under_one():
    structure, counts = Sign(), np.array([12.0, 7.0])
    monitor = Monitor(structure, MainOnly(), 0.05, for_reading=True)
    grid = np.linspace(-120, 120, 24001)
    unit = math.sqrt(np.mean(structure.features**2))
    spreads = (0.1, 0.3, 1, 3, 10, 30)
    log_prior = logsumexp([norm.logpdf(grid, scale=s / unit) for s in spreads], axis=0)
    log_prior += math.log((grid[1] - grid[0]) / len(spreads))
    odds = structure.features * grid
    expectation, slack = 0.0, []
    for wins in itertools.product(range(13), range(8)):
        reading = read(monitor, counts, wins / counts)
        bound = reading.statistic - reading.threshold + math.log(20)
        log_ratio = wins @ log_expit(odds) + (counts - wins) @ log_expit(-odds) + 19 * math.log(2)
        slack.append(logsumexp(log_ratio + log_prior) - bound)
        expectation += binom.pmf(wins, counts, 0.5).prod() * math.exp(bound)
    assert 0 <= min(slack) < np.median(slack) < 2
    assert 0.1 < expectation <= 1


def test_a_run_need_not_pull_every_pair():
    theta = np.append(2.0, np.zeros(19))
    structure = purex.BradleyTerry(20)
    means, rng = structure.arm_means(theta), np.random.default_rng(0)
    experiment = purex.Experiment(structure, delta=0.05, arms=list("abcdefghijklmnopqrst"))
    while tickets := experiment.ask(10):
        for ticket in tickets:
            assert " vs ".join(ticket.pair) == ticket.name
            experiment.tell(ticket, float(rng.random() < means[ticket.arm]))
    result = experiment.result()
    assert (result.answer, result.sampling, result.stopping) == ((0,), "fws-batches", "mixture")
    assert np.count_nonzero(result.counts) < structure.n_arms / 2
    assert result.samples < 2000
    assert any("log odds" in sentence for sentence in result.assumptions)


def test_errors_are_rare_just_outside_epsilon():
    structure = purex.BradleyTerry(3, epsilon=0.6)
    runs = purex.simulate(structure, [0.601, 0, 0], delta=0.3, runs=60, seed=0)
    assert runs.errors <= binom.ppf(0.999, 60, 0.3)


def test_a_run_does_not_depend_on_the_runs_before_it():
    structure, theta = purex.LogisticBestArm(FEATURES), [1, 0.3]
    few, more = (purex.simulate(structure, theta, runs=runs, seed=1) for runs in (2, 4))
    assert few.samples.tolist() == more.samples[:2].tolist()
    assert more.errors == 0


def test_a_domain_is_fitted_in_a_run():
    assert purex.simulate(Plugin("box"), [1, 0.3], runs=2, seed=0, delta=0.1).errors == 0


def test_condorcet_says_when_the_duels_go_round():
    assert result_of(purex.Condorcet(3), [500] * 3, [0.7, 0.3, 0.8]).answer is None
    result = result_of(purex.Condorcet(3), [500] * 3, [0.7, 0.7, 0.8])
    assert (result.decided, result.answer) == (True, 0)


def test_ratings_are_the_most_likely_and_their_ends_are_equally_unlikely():
    structure, theta = purex.BradleyTerry(4), np.array([0.9, 0.1, -0.3, -0.7])
    counts, x = np.array([400.0, 0, 300, 500, 0, 200]), structure.arm_means(theta)
    x = np.round(x * counts) / np.maximum(counts, 1)
    ratings = result_of(structure, counts, x).ratings
    assert ratings.values == pytest.approx(theta, abs=0.01)
    least = least_loss(structure, counts, x, lambda lam: [])
    assert loss(structure, counts, x, ratings.values) == pytest.approx(least, abs=1e-4)
    weights = counts * expit(structure.features @ theta) * expit(-structure.features @ theta)
    covariance = np.linalg.pinv(structure.features.T * weights @ structure.features)
    assert ratings.standard_errors == pytest.approx(np.sqrt(np.diag(covariance)), rel=0.01)
    ends = [
        least_loss(structure, counts, x, lambda lam, i=i, e=end: [lam[i] - cp.sum(lam) / 4 == e])
        for i in (0, 3)
        for end in ratings.intervals[i]
    ]
    assert math.log(100) < min(ends) - least < max(ends) - least < 1.01 * (min(ends) - least)
    assert ratings.elo().values == pytest.approx(1000 + 173.72 * ratings.values, abs=0.01)


def test_an_item_that_never_lost_has_a_finite_rating_and_no_upper_end():
    ratings = result_of(purex.BradleyTerry(3), [40, 40, 40], [1, 1, 0.5]).ratings
    assert np.isfinite(ratings.values).all()
    assert 0 < ratings.intervals[0, 0] < ratings.values[0] < ratings.intervals[0, 1] == math.inf


def test_comparisons_that_do_not_connect_decide_nothing():
    counts, means = [10**6, 0, 0, 0, 0, 10**6], [0.9, 0, 0, 0, 0, 0.6]
    result = result_of(purex.BradleyTerry(4), counts, means, list("abcd"))
    assert not result.decided
    assert any("no chain of duels joins a to c" in warning for warning in result.warnings)
    assert np.isinf(result.ratings.intervals).all()


def test_votes_that_go_round_contradict_the_model():
    result = result_of(purex.BradleyTerry(3), [500] * 3, [0.8, 0.3, 0.8])
    assert "the model does not fit the rewards" in result.failed_assumptions


@pytest.mark.parametrize(
    "rules",
    [
        {"stopping": "betting"},
        {"stopping": "kaufmann-koolen"},
        {"sampling": "lingame"},
        {"sampling": "track-and-stop"},
    ],
)
def test_rules_for_other_models_are_refused(rules):
    with pytest.raises(purex.InputError, match="logistic"):
        purex.simulate(purex.LogisticBestArm(FEATURES), [1, 0.3], runs=1, seed=0, **rules)


@pytest.mark.parametrize("sampling", registry._TAKE_A_LINK)
def test_the_rules_that_take_a_link_find_the_answer(sampling):
    runs = purex.simulate(
        purex.LogisticBestArm(FEATURES), [1, 0.3], runs=1, seed=0, sampling=sampling
    )
    assert runs.errors == 0
    assert runs.samples[0] < 10_000


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: purex.LogisticBestArm(FEATURES, purex.Gaussian()), "needs Bernoulli"),
        (lambda: purex.LinearBestArm(FEATURES, family=purex.Bernoulli()), "logistic link"),
        (lambda: purex.Structure(2, link="logistic"), "needs features"),
        (lambda: purex.Structure(4, features=FEATURES, link="probit"), "link must be"),
        (lambda: purex.BradleyTerry(3, epsilon=20), "Elo"),
        (lambda: purex.BradleyTerry(201), "200"),
        (lambda: purex.Condorcet(3, epsilon=0.5), "under 0.5"),
    ],
)
def test_bad_arguments_name_their_cause(make, cause):
    with pytest.raises(purex.InputError, match=cause):
        make()


def test_analyze_lists_duels_by_rating(tmp_path):
    # Item b has the higher win rate only because it mostly met the weakest.
    games = {("a", "b"): (24, 16), ("b", "c"): (90, 10), ("a", "c"): (4, 1)}
    rows = [f"{x},{y},{w}" for (x, y), (won, lost) in games.items() for w in x * won + y * lost]
    path = tmp_path / "duels.csv"
    path.write_text("\n".join(["left,right,winner", *rows]))
    result = purex.analyze(path)
    assert result.ratings.values.argsort().tolist() == [2, 1, 0]
    lines = str(result).splitlines()
    first = next(place for place, line in enumerate(lines) if "s.e." in line and "Elo" in line)
    assert [line[0] for line in lines[first + 1 : first + 4]] == ["a", "b", "c"]
