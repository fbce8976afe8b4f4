"""A check of a logistic model: whether the arms that have rewards say something of every other."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from purex.estimation.duels import groups_of
from purex.evidence.monitor import Monitor
from purex.structure import DUELS, count_items, layout_of, link_of


def connection_warnings(monitor: Monitor, names: Sequence[str]) -> tuple[str, ...]:
    """A sentence if the rewards leave some of θ open, although there are enough to fix it."""
    structure, counts, family = monitor.structure, monitor.tally.counts, monitor.tally.family
    rank = family.dimension - len(family.hidden)
    if not link_of(structure) or counts.all() or counts.sum() < 2 * rank:
        return ()
    if layout_of(structure) == DUELS:
        groups = groups_of(count_items(structure), counts)
        if not groups.any():
            return ()
        items = structure.item_names(names)
        return (
            f"The comparisons do not connect: the items fall into {len(set(groups.tolist()))} "
            f"groups that never met. For one, no chain of duels joins {items[0]} to "
            f"{items[int(groups.argmax())]}. Ratings of different groups cannot be compared until "
            "there are duels between them.",
        )
    seen = np.linalg.matrix_rank(family.features[counts > 0] / family.feature_sizes)
    if seen >= rank:
        return ()
    return (
        f"The arms that have rewards determine only {seen} of the {rank} directions of θ. So the "
        "rewards say nothing of the means of some other arms, until one of those is pulled.",
    )
