"""Each bet is fair against its piece (docs/guarantee.md, section 6), by independent references."""

import itertools
import math

import numpy as np
import pytest
from problems import ListedBestArm
from scipy import optimize, stats

import purex
from purex.engine.engine import Engine
from purex.estimation.tally import clear_tally, record_rows
from purex.native.callbacks import call_from_python
from purex.stopping.betting.bets import load_past, outcome, weigh_by_block
from purex.stopping.betting.blocks import end_block_if_due
from purex.stopping.betting.book import (
    ALL_PIECES,
    find_contenders,
    forecast_against,
    suppose_contender,
    turn_to,
)
from purex.stopping.stakes import least_log_factor

FEATURES = np.array([[1, 0], [0, 1], [0.9, 0.2], [0.4, 0.7]])
POSITIONS = np.array([0.0, 1.0, 2.0, 4.0])
SLOPE = 0.15
VARIANCES = np.array([0.25, 1.0, 0.04, 0.5])
FAMILIES = {
    "gaussian": purex.Gaussian(VARIANCES),
    "bernoulli": purex.Bernoulli(),
    "poisson": purex.Poisson(),
    "bounded": purex.Bounded(-1, 2),
}
# The linear programs keep the means within these bounds.
RANGES = {"gaussian": (-10, 10), "bernoulli": (0, 1), "poisson": (0, 10), "bounded": (-1, 2)}


class Table:
    """The book of an engine, with blocks that the test makes up."""

    def __init__(self, structure):
        self.engine = Engine(structure, 1e-9, stopping="betting")
        self.engine.restart(0)
        self.run = self.engine.monitor.run
        self.keeper = self.engine.monitor.rule.keeper
        self.book = self.keeper.book
        self.bettor = self.book.bettor

    def load(self, *blocks):
        """Start again from these blocks. Each is a list of the rewards of each arm."""
        history = self.keeper.history
        clear_tally(history.tally)
        self.keeper.restart()
        for block in blocks:
            record_rows(history.tally, totals(block))
            end_block_if_due(history, history.block_end)

    def bets(self, block, answer):
        """Make each bet of a block in turn, and yield (answer, label, log factor).

        With cells, the bets are those of all the contenders, whatever `answer` is.
        """
        book = self.book
        if not (self.run(load_past, self.bettor, block) and self.run(weigh_by_block, self.bettor)):
            return
        if not book.has_cells:
            self.run(turn_to, self.keeper.open(answer))
            yield from self._against_pieces(answer, 0)
            return
        self.run(find_contenders, book, block)
        for contender in range(book.n_contenders):
            self.run(suppose_contender, book, contender)
            yield from self._against_pieces(int(book.contenders[contender]), contender)

    def _against_pieces(self, answer, contender):
        for piece, label in enumerate(self.engine.monitor.structure.pieces(answer)):
            if self.run(forecast_against, self.book, piece, contender):
                log_factor = self.run(outcome, self.bettor, piece)
                # A factor of exactly one means that nothing was staked.
                if log_factor != 0.0:
                    yield answer, label, log_factor

    def last_bet(self):
        """The arms of the bet that was made last, their forecasts, and their projections."""
        p = self.bettor.p
        arms = p.arms[: p.size].copy()
        return arms, p.mu[arms], p.point[: p.size].copy()


def totals(block):
    """A row of (arm, count, mean, squares) for each arm that has rewards."""
    rows = []
    for arm, rewards in enumerate(block):
        if len(rewards):
            mean = sum(rewards) / len(rewards)
            rows.append([arm, len(rewards), mean, sum((x - mean) ** 2 for x in rewards)])
    return np.array(rows, dtype=float).reshape(-1, 4)


def draw_block(rng, family, means, counts):
    arms = [np.full(count, arm) for arm, count in enumerate(counts)]
    return [family.sample(rng, each, means[each]) for each in arms]


def overtaking(margin):
    """The piece λ[rival] ≥ λ[answer] + margin, as (A, b) with Aλ ≤ b."""
    return lambda answer, rival: ([np.eye(4)[answer] - np.eye(4)[rival]], [-margin])


def smooth_overtaking(answer, rival):
    rows, bounds = overtaking(0.0)(answer, rival)
    for a, b in itertools.permutations(range(4), 2):
        rows.append(np.eye(4)[a] - np.eye(4)[b])
        bounds.append(SLOPE * abs(POSITIONS[a] - POSITIONS[b]))
    return rows, bounds


def other_side(answer, arm):
    sign = 1 if arm in answer else -1
    return [sign * np.eye(4)[arm]], [sign * 0.5]


def swapped(answer, pair):
    return overtaking(0.0)(*pair)


# For each question, how to make it for a family, and its pieces written out as inequalities.
QUESTIONS = {
    "best arm": (lambda family: purex.BestArm(4, family), overtaking(0.0)),
    "epsilon": (lambda family: purex.BestArm(4, family, epsilon=0.1), overtaking(0.1)),
    "top 2": (lambda family: purex.TopM(4, 2, family), swapped),
    "threshold": (lambda family: purex.Threshold(4, 0.5, family), other_side),
    "lipschitz": (
        lambda family: purex.LipschitzBestArm(POSITIONS, SLOPE, family),
        smooth_overtaking,
    ),
    "constraints only": (lambda family: ListedBestArm(4, family), overtaking(0.0)),
    "linear": (lambda family: purex.LinearBestArm(FEATURES, family=family), overtaking(0.0)),
    "linear top 2": (lambda family: purex.LinearTopM(FEATURES, 2, family), swapped),
    "linear threshold": (lambda family: purex.LinearThreshold(FEATURES, 0.5, family), other_side),
}
CASES = [
    (question, family)
    for question in QUESTIONS
    for family in FAMILIES
    if family == "gaussian" or not question.startswith("linear")
]


def stakes_of(table, family):
    """The stakes a and the point y of the last bet, for every arm, by the proof's formulas."""
    arms, forecast, point = table.last_bet()
    variance = {
        "gaussian": VARIANCES[arms],
        "bernoulli": point * (1 - point),
        "poisson": point,
        "bounded": (point + 1) * (2 - point),
    }[family]
    if table.bettor.follows_spread:
        variance = 1 / table.bettor.precision[arms]
    stakes = np.zeros(4)
    centre = np.zeros(4)
    # An arm that the block leaves out may be projected to an end of its range, where V is zero.
    stakes[arms] = (forecast - point) / np.maximum(variance, 1e-300)
    centre[arms] = point
    return stakes, centre


@pytest.mark.parametrize(("question", "family"), CASES)
def test_no_point_of_a_piece_gains_from_a_bet_against_it(question, family):
    make, inequalities = QUESTIONS[question]
    structure = make(FAMILIES[family])
    table = Table(structure)
    design = np.eye(4) if structure.features is None else FEATURES
    rng = np.random.default_rng(0)
    n_bets = 0
    n_with_gaps = 0
    for _ in range(20):
        model = rng.uniform(0.15, 0.85, design.shape[1])
        means = design @ model
        counts = rng.integers(1, 9, 4) * (rng.random(4) < 0.75)
        past = draw_block(rng, structure.family, means, rng.integers(1, 40, 4))
        table.load(past, draw_block(rng, structure.family, means, counts))
        for answer, label, _ in itertools.islice(table.bets(1, structure.answer(model)), 4):
            stakes, centre = stakes_of(table, family)
            slope = counts * stakes
            rows, bounds = inequalities(answer, label)
            best = optimize.linprog(
                -slope @ design, np.array(rows) @ design, bounds, bounds=RANGES[family]
            )
            assert best.status == 0
            # This is condition (*). The allowance covers the weight of arms that are left out.
            assert -best.fun - slope @ centre <= 1e-7 * (1 + np.abs(slope).sum())
            n_bets += 1
            n_with_gaps += not counts.all()
    assert n_bets >= 20
    assert n_with_gaps >= 5


def test_a_comparison_has_one_wealth_whichever_answer_has_it():
    structure = purex.TopM(4, 2, purex.Bernoulli(), epsilon=0.05)
    table = Table(structure)
    rng = np.random.default_rng(1)
    means = np.array([0.8, 0.5, 0.5, 0.2])
    table.load(*(draw_block(rng, structure.family, means, [5, 3, 4, 6]) for _ in range(8)))
    wealths = []
    for answer in ((0, 1), (0, 2)):
        turn = table.keeper.open(answer)
        table.run(turn_to, turn)
        table.run(call_from_python, table.book.play, ALL_PIECES)
        pieces = turn.pieces
        wealths.append(pieces.accounts.log_wealth[structure.pieces(answer).index((0, 3))])
    assert wealths[0] == wealths[1] > 1


def factors_over(table, past, outcomes_of_arms):
    """The factor of arm 0's bet against arm 1, for each pair of the two arms' outcomes."""
    factors = np.ones([len(outcomes) for outcomes in outcomes_of_arms])
    for i, j in np.ndindex(factors.shape):
        table.load(past, [outcomes_of_arms[0][i], outcomes_of_arms[1][j]])
        _, _, log_factor = next(bet for bet in table.bets(1, 0) if bet[:2] == (0, 1))
        factors[i, j] = math.exp(log_factor)
    return factors


def bernoulli_outcomes(arm, count):
    """The outcomes of an arm in a block, and a function from its mean to their probabilities."""
    outcomes = [[1.0] * k + [0.0] * (count - k) for k in range(count + 1)]
    return outcomes, lambda mean: stats.binom.pmf(range(count + 1), count, mean)


def poisson_outcomes(arm, count):
    outcomes = [[float(total)] + [0.0] * (count - 1) for total in range(30)]
    return outcomes, lambda mean: stats.poisson.pmf(range(30), count * mean)


def gaussian_outcomes(arm, count):
    # On so smooth an integrand, a step of two thirds of a deviation is exact to rounding.
    deviation = math.sqrt(VARIANCES[arm] / count)
    grid, step = np.linspace(0.5 - 11 * deviation, 0.5 + 11 * deviation, 34, retstep=True)
    return [[x] * count for x in grid], lambda mean: step * stats.norm.pdf(grid, mean, deviation)


@pytest.mark.parametrize("epsilon", [0.0, 0.1])
@pytest.mark.parametrize(
    ("family", "outcomes_of"),
    [
        (purex.Gaussian(VARIANCES[:2]), gaussian_outcomes),
        (purex.Bernoulli(), bernoulli_outcomes),
        (purex.Poisson(), poisson_outcomes),
    ],
    ids=["gaussian", "bernoulli", "poisson"],
)
def test_a_likelihood_ratio_has_expectation_at_most_one(family, outcomes_of, epsilon):
    table = Table(purex.BestArm(2, family, epsilon=epsilon))
    past = [[1.0] * 16 + [0.0] * 4, [1.0] * 3 + [0.0] * 9]
    leader, leader_law = outcomes_of(0, 5)
    rival, rival_law = outcomes_of(1, 2)
    factors = factors_over(table, past, [leader, rival])

    def expectation(means):
        return leader_law(means[0]) @ factors @ rival_law(means[1])

    arms, forecast, point = table.last_bet()
    levels = np.linspace(0.01, 0.89, 23)
    in_piece = [(low, high + epsilon) for low in levels for high in levels if high >= low]
    assert max(map(expectation, in_piece)) <= 1
    # At the projection the bet is exactly fair, but for its allowance. At the forecast it gains.
    assert 1 - 1e-5 < expectation(point[np.argsort(arms)]) <= 1
    assert expectation(forecast[np.argsort(arms)]) > 1.01


class OwnProjection(ListedBestArm):
    def project(self, answer, piece, weights, mu):
        return np.full(2, np.average(mu, weights=weights)) if mu[piece] < mu[answer] else mu

    def answers(self):
        return range(2)


def laws_with_mean(rng, support, mean):
    """Every law on two points of the support that has this mean, and some on three points."""
    laws = {}
    for low, high in itertools.combinations(range(len(support)), 2):
        if support[low] <= mean <= support[high]:
            law = laws[low, high] = np.zeros(len(support))
            law[high] = (mean - support[low]) / (support[high] - support[low])
            law[low] = 1 - law[high]
    mixed = []
    for first, second in itertools.combinations(laws, 2):
        if set(first) & set(second):
            share = rng.random()
            mixed.append(share * laws[first] + (1 - share) * laws[second])
    return [*laws.values(), *mixed]


@pytest.mark.parametrize(
    "past",
    [
        [[1.5, 0.0, 2.0, 1.0] * 4, [-1.0, 1.0, 0.5] * 4],
        # With no spread so far, the stakes are as high as the range allows.
        [[0.7] * 200, [0.5] * 100],
    ],
    ids=["spread", "no spread"],
)
@pytest.mark.parametrize(
    "structure",
    # The second has a projection of its own, so it bets as if on Bernoulli rewards.
    [purex.BestArm(2, FAMILIES["bounded"]), OwnProjection(2, FAMILIES["bounded"])],
    ids=["stakes", "likelihood"],
)
def test_a_bet_on_bounded_rewards_has_expectation_at_most_one(structure, past):
    support = np.array([-1.0, 0.4, 0.8, 2.0])
    places = [np.array(list(itertools.product(range(4), repeat=count))) for count in (3, 2)]
    table = Table(structure)
    factors = factors_over(table, past, [support[each].tolist() for each in places])
    rng = np.random.default_rng(0)

    def chances(arm, mean):
        return np.array([law[places[arm]].prod(1) for law in laws_with_mean(rng, support, mean)])

    def highest(means):
        return (chances(0, means[0]) @ factors @ chances(1, means[1]).T).max()

    levels = np.linspace(-1, 2, 31)
    in_piece = [(low, high) for low in levels for high in levels if high >= low]
    assert 0.99 < max(map(highest, in_piece)) <= 1
    assert highest([np.mean(rewards) for rewards in past]) > 1
    # No reward can take more than nine tenths of the wealth.
    assert factors.min() >= 0.999 * 0.1**5


def test_the_true_cell_does_not_gain_from_the_contenders_together():
    table = Table(purex.BestArm(3, purex.Bernoulli()))
    past = [[1.0] * wins + [0.0] * (12 - wins) for wins in (8, 7, 5)]
    outcomes, laws = zip(*map(bernoulli_outcomes, range(3), (4, 2, 3)), strict=True)
    factors = np.zeros((5, 3, 4, 3))
    for place in np.ndindex(5, 3, 4):
        table.load(past, [outcomes[arm][i] for arm, i in enumerate(place)])
        table.run(call_from_python, table.book.play, ALL_PIECES)
        factors[place] = np.exp(table.book.cells.log_wealth)
    assert table.book.n_contenders == 3

    levels = np.linspace(0.02, 0.98, 25)
    chances = [law(levels[:, None]) for law in laws]
    expectations = np.einsum("ai,bj,ck,ijkl->labc", *chances, factors)
    means = np.array(np.meshgrid(levels, levels, levels, indexing="ij"))
    in_cell = means == means.max(axis=0)
    assert 0.999 < expectations[in_cell].max() <= 1
    assert expectations[~in_cell].max() > 1.2


class BothAtOnce(purex.BestArm):
    def actions(self):
        return [(0, 1)]


@pytest.mark.parametrize("independent", [False, True])
def test_a_bet_on_one_pull_is_fair_however_its_rewards_depend_on_each_other(independent):
    structure = BothAtOnce(2, purex.Bernoulli())
    structure.independent = independent
    past = [[1.0] * 16 + [0.0] * 4, [1.0] * 4 + [0.0] * 16]
    factors = factors_over(Table(structure), past, [[[0.0], [1.0]]] * 2)
    highest = 0.0
    for first, second in itertools.combinations_with_replacement(np.linspace(0, 1, 21), 2):
        # The expectation is linear in the chance of two ones, so its two extremes are enough.
        for both in (max(first + second - 1, 0), min(first, second)):
            law = [[1 - first - second + both, second - both], [first - both, both]]
            highest = max(highest, (factors * law).sum())
    assert highest > 1.2 if independent else 0.99 < highest <= 1


def test_a_bet_on_a_bounded_and_a_normal_arm_has_expectation_at_most_one():
    table = Table(purex.BestArm(2, [purex.Bounded(-1, 2), purex.Gaussian(VARIANCES[1])]))
    support = np.array([-1.0, 0.4, 0.8, 2.0])
    normal, normal_law = gaussian_outcomes(1, 3)
    past = [[1.5, 0.0, 2.0, 1.0] * 4, [-1.0, 1.0, 0.5] * 4]
    factors = factors_over(table, past, [support[:, None].tolist(), normal])
    assert table.bettor.follows_spread
    rng = np.random.default_rng(0)

    def highest(bounded, other):
        return (np.array(laws_with_mean(rng, support, bounded)) @ factors @ normal_law(other)).max()

    levels = np.linspace(-1, 2, 31)
    assert 0.99 < max(highest(low, high) for low in levels for high in levels if high >= low) <= 1
    assert highest(1.1, 0.2) > 1.1


def test_the_least_log_factor_is_a_lower_bound_that_two_points_attain():
    rng = np.random.default_rng(0)
    for _ in range(500):
        point = rng.uniform(-0.9, 1.9)
        worst = rng.choice([-1.0, 2.0])
        stake = rng.uniform(0, 0.9) / (point - worst)
        count = rng.integers(1, 12)
        scattered = -1 + 3 * rng.beta(*10 ** rng.uniform(-1, 1, 2), count)
        at_two_points = rng.choice([worst, rng.uniform(-1, 2)], count)
        excesses = []
        for rewards in (scattered, at_two_points):
            _, size, mean, squares = totals([rewards])[0]
            bound = least_log_factor(stake, point, size, mean, squares, worst)
            excesses.append(bound - np.log1p(stake * (rewards - point)).sum())
        assert excesses[0] <= 1e-9
        assert excesses[1] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("question", "family"),
    [
        ("best arm", "bernoulli"),
        ("best arm", "bounded"),
        ("epsilon", "poisson"),
        ("threshold", "bounded"),
        ("lipschitz", "gaussian"),
        ("linear", "gaussian"),
    ],
)
def test_the_rewards_of_a_block_change_neither_its_pulls_nor_its_bets(question, family):
    structure = QUESTIONS[question][0](FAMILIES[family])
    model = np.array([0.55, 0.45, 0.4, 0.6])[: structure.dimension]
    means = structure.arm_means(model)
    table = Table(structure)
    # With four arms, blocks of four end after 52 tickets, and the next ones after 57, 62 and 68.
    block, start, end = 15, 62, 68

    def play(seed_of_block):
        """The pulls to the end of the block, its bets, their outcomes, and the later pulls."""
        rng = np.random.default_rng(0)
        rng_of_block = np.random.default_rng(seed_of_block)
        table.engine.restart(0)
        pulls = []
        bets = []
        log_factors = []
        for ticket in range(110):
            arm = table.engine.ask()
            source = rng_of_block if start <= ticket < end else rng
            (reward,) = structure.family.sample(source, np.array([arm]), means[[arm]])
            table.engine.observe(arm, reward)
            pulls.append(arm)
            if ticket + 1 == end:
                assert table.keeper.history.n_blocks == block + 1
                # The fit is made afresh, now that the block's rewards are there to be misused.
                table.bettor.block = -1
                table.book.contenders_for = -1
                for answer, label, log_factor in table.bets(block, structure.answer(model)):
                    bets.append([answer, label, *(each.tolist() for each in table.last_bet())])
                    log_factors.append(log_factor)
        return tuple(pulls[:end]), bets, tuple(log_factors), tuple(pulls[end:])

    pulls, bets, log_factors, later_pulls = zip(*map(play, range(1, 7)), strict=True)
    assert len(set(pulls)) == 1
    assert bets[0] and all(each == bets[0] for each in bets)
    assert len(set(log_factors)) > 1 and len(set(later_pulls)) > 1
