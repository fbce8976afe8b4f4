"""Duels as a graph. The arms are the pairs of items a < b, in lexicographic order."""

from __future__ import annotations

import numpy as np

from purex.arrays import Floats, Ints, Matrix


def duel_features(n_items: int) -> Matrix:
    """A row for each pair a < b, with 1 for a and −1 for b."""
    first, second = np.triu_indices(n_items, 1)
    items = np.eye(n_items)
    return items[first] - items[second]


def groups_of(n_items: int, counts: Floats) -> Ints:
    """For each item, the first item that some chain of duels joins it to."""
    first, second = (items[counts > 0] for items in np.triu_indices(n_items, 1))
    groups = np.arange(n_items, dtype=np.int64)
    while (groups[first] != groups[second]).any():
        np.minimum.at(groups, first, groups[second])
        np.minimum.at(groups, second, groups[first])
    return groups
