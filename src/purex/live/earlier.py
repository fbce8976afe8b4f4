"""Earlier data as a caller gives it, checked and turned into (arm, count, mean, squares)."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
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
    indices = {arm: index_of(arm, config.arms) for arm in dict.fromkeys(arms)}
    _warn_if_named_like_indices(indices, config.arms)
    arms = [indices[arm] for arm in arms]
    rewards = list(map(config.catalog.checked_reward, arms, rewards))
    if rewards and config.structure.family.estimates_variance:
        rows = stretches_with_repeats(np.array(arms), np.array(rewards))
    else:
        rows = stretches(len(config.arms), np.array(arms), np.array(rewards))
    return list(rows.tolist())


def rows_of_summary(config: ExperimentConfig, arm: Any, n: Any, mean: Any, sd: Any) -> Rows:
    """The rows for the arguments of `Experiment.add_summary`."""
    index = index_of(arm, config.arms)
    _warn_if_named_like_indices({arm: index}, config.arms)
    family = config.structure.family.of_arm(index)
    name = config.catalog.printable_names[index]
    count, mean, squares = checked_summary(family, name, n, mean, sd)
    return [(index, count, mean, squares)] if count else []


def index_of(arm: Any, names: Sequence[str]) -> int:
    """The index of an arm that is given by index or by name."""
    if not isinstance(arm, str):
        return as_count("An arm", arm, 0, len(names) - 1)
    if arm not in names:
        raise InputError(f"There is no arm {str(arm)!r}. {printable(suggestion(arm, names))}")
    return names.index(arm)


def _warn_if_named_like_indices(indices: Mapping[Any, int], names: Sequence[str]) -> None:
    """Warn of a number that is the index of one arm and the name of another."""
    for given, index in indices.items():
        if not isinstance(given, str) and names[index] != str(index) and str(index) in names:
            warnings.warn(
                f"The arm {index} was taken as an index, so it is the arm named {names[index]!r}. "
                f"To mean the arm named {index}, give it as text: {str(index)!r}.",
                stacklevel=4,
            )
            return
