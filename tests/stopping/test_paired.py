"""The bets on shared items, against sums over every order and against plain formulas."""

import itertools
import math

import cvxpy as cp
import numpy as np
import pytest
from scipy import integrate, stats

import purex
from purex.engine.engine import Engine
from purex.estimation.tally import new_tally
from purex.projection.inputs import workspace_for
from purex.stopping.paired import accounts, stakes
from purex.stopping.paired.book import AccountBook
from purex.stopping.paired.inequalities import InequalityReader
from purex.stopping.paired.items import as_items
from purex.stopping.paired.scores import keep, make_room, new_scores


def wealths(table, row, family, about):
    """An inequality's wealth after each of the table's rows."""
    n_items, n_arms = table.shape
    scores = new_scores(new_tally(workspace_for(purex.BestArm(n_arms, family)).model), n_items)
    make_room(scores, n_items - 1, n_arms)
    book = AccountBook(family, scores, as_items(n_items, about))
    book.indices([row])
    found = []
    for position, item in enumerate(table):
        for arm, score in enumerate(item):
            keep(scores, arm, position, score)
        accounts.play(book.accounts, 0)
        assert book.accounts.state[0, accounts.PEAK] < math.inf
        found.append(math.exp(book.accounts.state[0, accounts.WEALTH]))
    return found


TIED = np.array([[1, 0, 0.2], [0.75, 0, 0.2], [0, 0.5, 0], [0.25, 0.5, 0.1], [0, 1, 0.9]])


@pytest.mark.parametrize(
    ("row", "is_tight"),
    [
        (((0, 1), (1.0, -1.0), 0.0), True),
        (((0,), (-1.0,), -0.4), True),
        (((0, 1, 2), (2.0, -1.0, -1.0), 0.3), False),
    ],
)
def test_a_true_inequality_has_a_supermartingale_over_all_orders(row, is_tight):
    orders = list(itertools.permutations(range(5)))
    paths = np.array(
        [wealths(TIED[list(order)], row, purex.Bounded(), "items") for order in orders]
    )
    paths = np.column_stack([np.ones(len(orders)), paths])
    assert paths.max() > 2
    for n in range(5):
        # The orders that share their first n items are next to each other.
        by_past = paths.reshape(-1, math.factorial(5 - n), 6)
        ratios = by_past[:, :, n + 1].mean(axis=1) / by_past[:, 0, n]
        assert ratios.max() <= 1 + 1e-12
        assert (ratios.min() > 1 - 1e-9) == is_tight


def test_a_true_cell_has_a_supermartingale_over_all_orders():
    table = np.column_stack([TIED, [0.4, 1, 0, 0.1, 0.5]])
    engine = Engine(purex.BestArm(4, purex.Bounded()), 0.4, items=5)
    paths = []
    for order in itertools.permutations(range(5)):
        engine.restart(0)
        path = [1.0]
        for position, item in enumerate(order):
            for arm in range(4):
                engine.observe(arm, table[item, arm], position=position)
            path.append(math.exp(engine.monitor.front.race.log_wealth[0]))
        paths.append(path)
    assert np.max(paths) > 1.5
    for n in range(5):
        by_past = np.reshape(paths, (-1, math.factorial(5 - n), 6))
        assert (by_past[:, :, n + 1].mean(axis=1) <= by_past[:, 0, n] * (1 + 1e-12)).all()


def test_the_wealth_for_a_population_has_mean_one_and_ignores_the_order():
    row, outcomes = ((0, 1), (1.0, -1.0), 0.0), np.array([[1, 0], [0.25, 0.5]])
    mean = 0.0
    for draws in itertools.product((0, 1), repeat=4):
        last = wealths(outcomes[list(draws)], row, purex.Bounded(), "population")[-1]
        mean += last * 0.8 ** sum(draws) * 0.2 ** (4 - sum(draws))
        in_order = wealths(outcomes[sorted(draws)], row, purex.Bounded(), "population")[-1]
        assert last == pytest.approx(in_order)
    assert mean == pytest.approx(1.0)


def test_the_wealth_for_an_unknown_variance_is_a_ratio_of_integrals():
    table = np.random.default_rng(0).normal([0.8, 0.0], size=(12, 2))
    z = table[:, 0] - table[:, 1]

    def density(effect):
        """Under the prior dσ/σ, when the mean is normal with this many σ of deviation."""
        shape = np.eye(12) + effect**2

        def at(sigma):
            return stats.multivariate_normal.pdf(z, cov=sigma**2 * shape) / sigma

        return integrate.quad(at, 0.1, 30, epsabs=0, epsrel=1e-6)[0]

    odds, parts = stakes.stake_odds(), stakes.first_parts(math.inf)
    expected = parts @ [density(2 * each / (1 + each)) for each in odds] / density(0.0)
    row = ((0, 1), (1.0, -1.0), 0.0)
    found = wealths(table, row, purex.Gaussian("unknown"), "population")[-1]
    assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("variances", [1.0, "unknown"])
def test_normal_items_with_level_means_are_seldom_told_apart(variances):
    rng, runs, delta = np.random.default_rng(1), 300, 0.3
    row, peaks = ((0, 1), (1.0, -1.0), 0.0), []
    for _ in range(runs):
        column = rng.normal(size=30)
        column -= column.mean()
        # Opposite scores are the dependence that spreads their difference most.
        table = np.column_stack([column - 1e-9, -column])
        peaks.append(max(wealths(table, row, purex.Gaussian(variances), "items")))
    rate = np.mean(np.array(peaks) >= 1 / delta)
    assert 0 < rate <= delta + 2 * math.sqrt(delta * (1 - delta) / runs)


class Written(purex.Structure):
    def __init__(self, write):
        super().__init__(3)
        self.write = write

    def pieces(self, answer):
        return [0]

    def constraints(self, answer, piece, lam):
        return self.write(lam)


@pytest.mark.parametrize(
    "write",
    [
        lambda lam: [lam[0] >= lam[2] + 0.1],
        lambda lam: [0.2 - lam[-1] <= 2 * lam[0] - lam[2] * 3, np.float64(0.5) >= lam[1]],
        lambda lam: [(-lam)[1] >= -lam[[0, 2]] - np.array([0.1, 0.3])],
        lambda lam: [np.array([[1, 2, 0], [0, -1, 1]]) @ (lam - 0.5) >= 0],
        lambda lam: [np.array([1, -1]) @ lam[1:] + lam[0] <= 0.4],
        lambda lam: [cp.sum(lam) / 3 <= 0.4],
        lambda lam: [cp.max(lam[:2]) <= lam[2]],
        lambda lam: [cp.abs(lam[0] - lam[1]) <= 0.3],
    ],
)
def test_the_inequalities_hold_just_where_cvxpy_says_so(write):
    rows = InequalityReader(Written(write)).pieces_of(0)[0]
    lam = cp.Variable(3)
    constraints, verdicts = write(lam), set()
    for lam.value in np.random.default_rng(0).random((60, 3)):
        holds = all(lam.value[list(arms)] @ weights <= bound for arms, weights, bound in rows)
        assert holds == all(constraint.value() for constraint in constraints)
        verdicts.add(holds)
    assert verdicts == {True, False}


def test_a_curved_piece_is_refused():
    with pytest.raises(purex.InputError, match="is curved"):
        InequalityReader(Written(lambda lam: [cp.norm(lam) <= 1])).pieces_of(0)
