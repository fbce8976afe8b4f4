"""Earlier data as a caller gives it, checked and turned into (arm, count, mean, squares)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from purex.arrays import as_count
from purex.errors import InputError, suggestion
from purex.estimation.totals import checked_summary, stretches, stretches_with_repeats
from purex.live.config import ExperimentConfig
from purex.printing import printable

Rows = Sequence[Sequence[float]]


def rows_of_rewards(config: ExperimentConfig, arms: Any, rewards: Any) -> Rows:
    """The rows for the arguments of `Experiment.add`."""
    rewards = list(rewards) if np.ndim(rewards) else [rewards]
    arms = list(arms) if np.ndim(arms) else [arms] * len(rewards)
    if len(arms) != len(rewards):
        raise InputError(f"There are {len(arms)} arms for {len(rewards)} rewards.")
    indices = {arm: _index_of(arm, config.arms) for arm in dict.fromkeys(arms)}
    arms = [indices[arm] for arm in arms]
    rewards = list(map(config.catalog.checked_reward, arms, rewards))
    if rewards and config.structure.family.estimates_variance:
        rows = stretches_with_repeats(np.array(arms), np.array(rewards))
    else:
        rows = stretches(len(config.arms), np.array(arms), np.array(rewards))
    return list(rows.tolist())


def rows_of_summary(config: ExperimentConfig, arm: Any, n: Any, mean: Any, sd: Any) -> Rows:
    """The rows for the arguments of `Experiment.add_summary`."""
    index = _index_of(arm, config.arms)
    family = config.structure.family.of_arm(index)
    name = config.catalog.printable_names[index]
    count, mean, squares = checked_summary(family, name, n, mean, sd)
    return [(index, count, mean, squares)] if count else []


def _index_of(arm: Any, names: Sequence[str]) -> int:
    """The index of an arm that is given by index or by name."""
    if not isinstance(arm, str):
        return as_count("An arm", arm, 0, len(names) - 1)
    if arm not in names:
        raise InputError(f"There is no arm {str(arm)!r}. {printable(suggestion(arm, names))}")
    return names.index(arm)
