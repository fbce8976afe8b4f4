"""A check of a logistic model: whether the arms that have rewards say something of every other."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from purex.arrays import Ints
from purex.estimation.duels import groups_of
from purex.evidence.monitor import Monitor
from purex.structure import DUELS, count_items, layout_of, link_of, name_items

# With fewer rewards than this for each direction of θ, it is no surprise that some are open.
_REWARDS_PER_DIRECTION = 2


def connection_warnings(monitor: Monitor, names: Sequence[str]) -> tuple[str, ...]:
    """A sentence if the rewards leave some of θ open, although there are enough to fix it."""
    structure, counts, family = monitor.structure, monitor.tally.counts, monitor.tally.family
    rank = family.dimension - len(family.hidden)
    if not link_of(structure) or counts.all() or counts.sum() < _REWARDS_PER_DIRECTION * rank:
        return ()
    if layout_of(structure) == DUELS:
        return _group_warnings(
            groups_of(count_items(structure), counts), name_items(structure, names)
        )
    seen = np.linalg.matrix_rank(family.features[counts > 0] / family.feature_sizes)
    if seen >= rank:
        return ()
    return (
        f"The arms that have rewards determine only {seen} of the {rank} directions of θ. So the "
        "rewards say nothing of the means of some other arms, until one of those is pulled.",
    )


def rating_connection_warnings(
    groups: Ints, has_played: np.ndarray, n_duels: float, items: Sequence[str]
) -> tuple[str, ...]:
    """A sentence if some ratings cannot be compared, or if an item is still left out."""
    is_early = n_duels < _REWARDS_PER_DIRECTION * (len(groups) - 1)
    if is_early and np.ptp(groups[has_played]) == 0:
        return ()
    return _group_warnings(groups, items)


def _group_warnings(groups: Ints, items: Sequence[str]) -> tuple[str, ...]:
    """A sentence if the duels leave the items in more than one group."""
    if not groups.any():
        return ()
    return (
        f"The comparisons do not connect: the items fall into {len(set(groups.tolist()))} "
        f"groups that never met. For one, no chain of duels joins {items[0]} to "
        f"{items[int(groups.argmax())]}. Ratings of different groups cannot be compared until "
        "there are duels between them.",
    )
