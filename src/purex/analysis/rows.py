"""A table's rewards as rows of (arm, count, mean, squares), as a store keeps them."""

from __future__ import annotations

import numpy as np

from purex.arrays import Matrix
from purex.estimation.totals import MOST_APART, stretches_with_repeats
from purex.families import Family
from purex.files.matching import history_in, totals_in
from purex.files.tables import Dataset


def rows_in(data: Dataset, family: Family) -> Matrix:
    """Rows that show a drift; and, where variances are unknown, how often rewards repeat."""
    if family.estimates_variance and data.row_arms is not None and data.row_rewards is not None:
        order = np.arange(len(data.row_arms))
        if data.layout == "wide":
            # The order of a wide table is not that of time, and must not look like a drift.
            np.random.default_rng(0).shuffle(order)
        return stretches_with_repeats(data.row_arms[order], data.row_rewards[order])
    rows = history_in(data)
    if rows is None:
        rows = np.column_stack([np.arange(len(data.arms)), *totals_in(data)])[data.counts > 0]
    return _outcomes_apart(rows, data) if family.estimates_variance and data.binary else rows


def _outcomes_apart(rows: Matrix, data: Dataset) -> Matrix:
    """Counts of successes as runs of each arm's usual outcome, with the other evenly between."""
    apart = []
    for row in rows.tolist():
        arm, count, mean, _ = row
        successes = data.sums[int(arm)]
        trials = data.counts[int(arm)]
        # An arm with this many of each outcome shows its spread, so its repeats do not matter.
        if min(successes, trials - successes) > MOST_APART:
            apart.append(row)
            continue
        usual = float(2 * successes > trials)
        n_others = round(count * abs(mean - usual))
        # The other outcomes cut the usual ones into runs, whose lengths differ by at most one.
        shortest, n_longer = divmod(round(count) - n_others, n_others + 1)
        for place in range(n_others + 1):
            if place:
                apart.append([arm, 1.0, 1.0 - usual, 0.0])
            length = shortest + 1 if place < n_longer else shortest
            if length:
                apart.append([arm, length, usual, 0.0])
    return np.array(apart, dtype=np.float64).reshape(-1, 4)
