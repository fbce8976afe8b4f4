import numpy as np
import pytest
from plain_fws import game as solve_with_highs
from scipy import sparse

from purex.evidence.objective import ActivePieces
from purex.native.kernels import kernel
from purex.sampling.matrix_game import MOST_PIECES, new_matrix_game, solve


@kernel
def _solve(game, active):
    solve(game, active, 1.0)


def dense(rng, n_rows, n):
    return rng.random((n_rows, n)) * 10 ** rng.uniform(-3, 0, (n_rows, 1))


def degenerate(rng, n_rows, n):
    rows = rng.integers(0, 3, (n_rows, n)).astype(float)
    rows[:, 0] += rows.sum(axis=1) == 0
    rows[-1], rows[:, -1] = rows[0], rows[:, 0]
    return rows + (rows.sum(axis=1) == 0)[:, None]


def star(rng, n_rows, n):
    rows = np.column_stack([rng.random(n_rows), np.diag(10 ** rng.uniform(-2, 1, n_rows))])
    rows[:, 0] *= rng.choice([0, 0.01, 1, 10])
    return np.ceil(rows) if n % 2 else rows


def pairs(rng, n_rows, n):
    rows = np.zeros((n_rows, n + 3))
    for columns in (rng.integers(0, 3, n_rows), rng.integers(3, n + 3, n_rows)):
        rows[np.arange(n_rows), columns] = rng.random(n_rows)
    return rows


@pytest.mark.parametrize("make", [dense, degenerate, star, pairs])
def test_reaches_the_value_that_highs_finds(make):
    rng = np.random.default_rng(0)
    game = new_matrix_game(400, 400)
    for case in range(150):
        n_rows = int(rng.integers(1, 8) if case % 5 else rng.integers(8, MOST_PIECES))
        if make is star and case % 25 == 0:
            n_rows = 300
        rows = make(rng, n_rows, int(rng.integers(2, 30))) * 10.0 ** rng.integers(-9, 6)
        values = rows.mean() * (1 + rng.choice([0, 0.01, 1]) * rng.random(n_rows))
        table = sparse.csr_array(rows)
        start, arms = table.indptr.astype(np.int64), table.indices.astype(np.int64)
        _solve(
            game,
            ActivePieces(count=n_rows, values=values, start=start, arms=arms, entries=table.data),
        )
        z = np.zeros(rows.shape[1])
        z[game.arms[: game.size]] = game.weights[: game.size]
        assert z.min() >= 0 and z.sum() == pytest.approx(1)
        best = solve_with_highs(rows - values[:, None])[0]
        assert (rows @ z - values).min() >= (rows @ best - values).min() - 1e-8 * rows.max()
