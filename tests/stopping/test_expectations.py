"""Each mixture, as the code computes it, has expectation at most 1 at the true means.

Against a piece that holds the truth, exp(statistic − overhead) is at most the weighted sum of the
martingales. So its expectation, summed here over every outcome, must not exceed 1.
"""

import itertools
import math

import numpy as np
import pytest
from problems import OnePiece
from scipy import integrate, special, stats

import purex
from purex.estimation.totals import Totals
from purex.evidence.monitor import Monitor
from purex.registry import stopping_rule
from purex.stopping.mixture import student, tilts


class OnDemand(OnePiece):
    def pieces_within(self, answer, weights, mu, limit):
        return ["set"]

    def project(self, answer, piece, weights, mu):
        return [0.3, 0.3]


def evidence(structure, answer=None):
    """A function from counts and means to the log of the e-value against the hardest piece."""
    monitor = Monitor(structure, stopping_rule("mixture"), 0.5, for_reading=True)
    if answer is not None:
        structure.answer = lambda mu: answer

    def at(counts, means):
        monitor.load(Totals(np.array(counts, float), np.array(means, float), np.zeros(len(counts))))
        reading = monitor.read()
        return reading.statistic - reading.threshold + math.log(2) if reading.statistic else -np.inf

    return at


def outcomes(family, n, mean):
    """Sample means of n rewards, and their chances: all of them, or a fine grid."""
    if isinstance(family, purex.Bernoulli):
        return np.arange(n + 1) / n, stats.binom.pmf(np.arange(n + 1), n, mean)
    if isinstance(family, purex.Poisson):
        return np.arange(45) / n, stats.poisson.pmf(np.arange(45), n * mean)
    if isinstance(family, purex.Exponential):
        edges = mean * np.geomspace(0.01, 15, 51)
        points = np.sqrt(edges[1:] * edges[:-1])
        return points, stats.gamma.pdf(points, n, scale=mean / n) * np.diff(edges)
    points = mean + np.linspace(-25, 25, 50) / math.sqrt(n)
    return points, stats.norm.pdf(points, mean, n**-0.5) * (points[1] - points[0])


FAMILIES = [purex.Bernoulli(), purex.Poisson(), purex.Exponential(), purex.Gaussian()]
SETS = {
    "comparison": lambda lam: [lam[1] >= lam[0]],
    "line": lambda lam: [lam[1] == lam[0]],
    "point": lambda lam: [lam == 0.3],
}


@pytest.mark.parametrize("family", FAMILIES, ids=repr)
@pytest.mark.parametrize("kind", ["promised", "on demand", *SETS])
def test_two_arms(family, kind):
    if kind == "promised":
        at = evidence(purex.BestArm(2, family), answer=0)
    elif kind == "on demand":
        at = evidence(OnDemand(2, SETS["point"], family))
    else:
        at = evidence(OnePiece(2, SETS[kind], family))
    counts = (12, 20)
    arms = [zip(*outcomes(family, n, 0.3), strict=True) for n in counts]
    total = sum(p * q * math.exp(at(counts, [x, y])) for (x, p), (y, q) in itertools.product(*arms))
    assert 0.001 < total <= 1 + 1e-9


def test_linear():
    features = np.array([[1.0, 0], [0, 1], [1, 1]])
    at = evidence(OnePiece(3, lambda theta: [theta == 0], features=features))
    counts = np.array([5, 9, 30])
    root = np.linalg.cholesky(np.linalg.inv(features.T @ (counts[:, None] * features)))
    grid = np.linspace(-20, 20, 40)
    total = sum(
        math.exp(at(counts, features @ root @ z) - (z[0] ** 2 + z[1] ** 2) / 2)
        for z in itertools.product(grid, grid)
    )
    assert 0.05 < total * (grid[1] - grid[0]) ** 2 / (2 * math.pi) <= 1


@pytest.mark.parametrize("n", [2, 5, 40])
def test_the_student_martingale_has_expectation_one(n):
    def weighted(t):
        return math.exp(
            student.log_martingale(n, n - 1.0, t / math.sqrt(n)) + stats.t.logpdf(t, n - 1)
        )

    assert 2 * integrate.quad(weighted, 0, np.inf, limit=500)[0] == pytest.approx(1, rel=1e-5)


def test_two_student_arms_are_bounded_from_below():
    rng = np.random.default_rng(0)
    for _ in range(60):
        (n_a, n_b), gap = np.floor(10 ** rng.uniform(0, 3, 2)), 10 ** rng.uniform(-1, 1)
        ss_a, ss_b = (np.array([n_a, n_b]) - 1) * 10 ** rng.uniform(-3, 1, 2)
        least = min(
            student.log_martingale(n_a, ss_a, share)
            + student.log_martingale(n_b, ss_b, gap - share)
            for share in np.linspace(0, gap, 2001)
        )
        bound = student.least_evidence(n_a, ss_a, n_b, ss_b, gap, math.inf)
        assert least - 0.1 - 0.02 * abs(least) < bound <= least + 1e-9


def test_the_bound_holds_at_every_model_of_the_piece_and_is_tight():
    """The mixture of docs/guarantee.md, integrated numerically along the boundary λ₀ = λ₁."""
    at = evidence(purex.BestArm(2, purex.Bernoulli()), answer=0)
    edges = np.append(0, np.geomspace(1e-3, 60, 400))
    tilt, width = (edges[1:] + edges[:-1]) / 2, np.diff(edges)
    size = tilt[:, None] + tilt
    median = tilts.MEDIAN_TILT_SIZE
    prior = median / (median + size) ** 2 / size * np.outer(width, width)
    finite_mass = 1 - tilts.INFINITE_TILT_MASS - tilts.ZERO_TILT_MASS
    for counts, wins in [((900, 700), (280, 140)), ((30, 200), (20, 50)), ((40, 40), (39, 2))]:
        logs = []
        for lam in np.linspace(0.02, 0.98, 97):
            up = tilt * wins[0] - counts[0] * np.log1p(lam * np.expm1(tilt))
            down = -tilt * wins[1] - counts[1] * np.log1p(lam * np.expm1(-tilt))
            logs.append(special.logsumexp(up[:, None] + down, b=prior * finite_mass**2))
        assert min(logs) - 2 < at(counts, np.divide(wins, counts)) <= min(logs)


def test_the_chance_of_ever_crossing_is_within_delta_under_adaptive_sampling():
    """Exactly, over every path of 40 rounds in which the arm that is behind gets more pulls."""
    at, delta = evidence(purex.BestArm(2, purex.Bernoulli()), answer=0), 0.3
    alive, crossed = {(1, 1, a, b): 0.25 for a in (0, 1) for b in (0, 1)}, 0.0
    for _ in range(40):
        following = {}
        for (n, m, a, b), chance in alive.items():
            if at([n, m], [a / n, b / m]) > -math.log(delta):
                crossed += chance
                continue
            first = n * (2 if a / n > b / m else 1) <= m
            for win in (0, 1):
                state = (n + 1, m, a + win, b) if first else (n, m + 1, a, b + win)
                following[state] = following.get(state, 0) + chance / 2
        alive = following
    assert 0 < crossed <= delta
