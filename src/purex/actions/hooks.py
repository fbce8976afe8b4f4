"""Checked calls of the hooks that say what a pull reveals. Actions here are public indices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from purex import limits
from purex.arrays import Floats, brief
from purex.errors import InputError, StructureError, blaming
from purex.structure import Structure, defines_method


def hides_rewards(structure: Structure) -> bool:
    """Whether a pull may leave some of its rewards unseen."""
    return defines_method(structure, "actions") and defines_method(structure, "chances_seen")


def count_actions(structure: Structure) -> int:
    if not defines_method(structure, "actions"):
        return structure.n_arms
    with blaming(f"{type(structure).__name__}.actions"):
        return len(structure.actions())


def arms_of(
    structure: Structure, action: int, listing: Sequence[Sequence[int]] | None = None
) -> list[int]:
    """The arms that one action reveals. `listing` saves a call of `structure.actions`."""
    if not defines_method(structure, "actions"):
        return [int(action)]
    with blaming(f"{type(structure).__name__}.actions"):
        arms = (structure.actions() if listing is None else listing)[int(action)]
    return checked_arms(structure, action, arms)


def checked_arms(structure: Structure, action: int, arms: Any) -> list[int]:
    """The arms that `actions` gave for one action, if they are distinct arms of the structure."""
    where = f"{type(structure).__name__}.actions: action {action}"
    listed = list(arms) if np.iterable(arms) else []
    are_whole = all(isinstance(k, int | np.integer) and not isinstance(k, bool) for k in listed)
    if not (listed and are_whole and 0 <= min(listed) <= max(listed) < structure.n_arms):
        raise StructureError(
            f"{where} must be a list of one or more arms, from 0 to {structure.n_arms - 1}; got "
            f"{brief(arms)}. If this method is not meant to say what a pull reveals, rename it."
        )
    if len(set(listed)) < len(listed):
        raise StructureError(f"{where} reveals an arm twice: {brief(arms)}.")
    if len(listed) > limits.MAX_ACTION_SIZE:
        raise InputError(
            f"{where} reveals {len(listed):,} arms, and the limit is {limits.MAX_ACTION_SIZE:,}."
        )
    return [int(arm) for arm in listed]


def chances_of(structure: Structure, action: int, size: int, means: Floats) -> list[float]:
    """The chance that each of an action's `size` rewards is seen."""
    where = f"{type(structure).__name__}.chances_seen"
    with blaming(where):
        given = structure.chances_seen(int(action), means.copy())
        chances = [float(chance) for chance in given]
    if len(chances) != size or not all(0.0 <= chance <= 1.0 for chance in chances):
        raise StructureError(
            f"{where} must give {size} probabilities for action {action}; got {brief(given)}."
        )
    return chances


def seen_of(structure: Structure, action: int, rewards: Floats) -> NDArray[np.bool_]:
    """Which of these rewards a simulated pull shows."""
    where = f"{type(structure).__name__}.are_seen"
    with blaming(where):
        given = structure.are_seen(int(action), rewards.copy())
        seen = np.asarray(given, dtype=bool)
    if seen.shape != rewards.shape:
        raise StructureError(
            f"{where} must give {len(rewards)} truth values for action {action}; got "
            f"{brief(given)}."
        )
    return seen


def best_action_of(structure: Structure, gains: Floats, means: Floats, n_actions: int) -> int:
    """The action that the structure says gains most."""
    where = f"{type(structure).__name__}.best_action"
    with blaming(where):
        action: Any = structure.best_action(gains.copy(), means.copy())
    is_integer = isinstance(action, int | np.integer) and not isinstance(action, bool)
    if not (is_integer and 0 <= action < n_actions):
        raise StructureError(
            f"{where} must return an index from 0 to {n_actions - 1}; got {brief(action)}."
        )
    return int(action)


def neutral_means(structure: Structure) -> Floats:
    """The means to assume before there is any reward."""
    if structure.neutral_mean is not None:
        return np.full(structure.n_arms, float(structure.neutral_mean))
    means = []
    for arm in range(structure.n_arms):
        family = structure.family.of_arm(arm)
        low, high = family.low, family.high
        is_bounded = math.isfinite(low) and math.isfinite(high)
        means.append((low + high) / 2 if is_bounded else min(max(0.0, low + 1.0), high - 1.0))
    return np.array(means)
