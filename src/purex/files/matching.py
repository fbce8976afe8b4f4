"""Fitting a table to a problem: which arm is which, and whether the family can give the rewards."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from purex.arrays import Matrix
from purex.errors import InputError
from purex.estimation.totals import Totals, check_rewards, checked_summary, stretches
from purex.families import Bounded
from purex.families.distributions import distribution_of
from purex.families.mixed import Mixed, capped, members_of
from purex.files.problem import Problem, as_names, build_problem, has_duels, is_dueling, name_arms
from purex.files.pulls import match_outcomes
from purex.files.tables import Dataset
from purex.files.tables.cells import quoted
from purex.files.tables.dataset import from_rewards
from purex.files.tables.request import JOIN
from purex.structure import OBJECTIVES, Structure, layout_of
from purex.structures.best_arm import BestArm
from purex.structures.ranking import Ranking
from purex.structures.threshold import Threshold
from purex.structures.top_m import TopM

# These questions treat all arms alike, so the order of the arms in a table does not matter.
_ORDER_FREE = (BestArm, TopM, Ranking, Threshold)
# A note on the order of the arms shows this many of them.
_ARMS_IN_NOTE = 5
# Up to this multiple of the largest possible variance is put down to rounding.
_ROUNDED_SPREAD = 1.25


def match(
    description: dict[str, Any],
    source: str,
    data: Dataset,
    build: Callable[[dict[str, Any], str], Problem] = build_problem,
) -> tuple[Problem, Dataset]:
    """The problem, named by the data if need be, and the data in the order of its arms."""
    if isinstance(structure := description.get("structure"), Structure):
        return _match_ready(structure, description, data)
    if "structure" in description and is_dueling(description) != (data.items is not None):
        raise InputError(
            'The data is of duels, which need structure = "dueling-top-m".'
            if data.items is not None
            else "The problem is of duels, so the data needs the columns left, right and winner."
        )
    if (placed := match_outcomes(description, source, data)) is not None:
        problem, data = placed
    elif "arms" in description:
        problem = build(description, source)
        data = data.arranged(problem.names)
    else:
        data = _in_order(description, source, data)
        try:
            problem = build({**description, "arms": data.items or data.arms}, source)
        except InputError as error:
            if len(data.items or data.arms) > 1:
                raise
            cause = f"The data has only one arm, {quoted(data.arms[0])}: give every arm's rewards."
            raise InputError(f"{cause} {error} {' '.join(data.notes)}".rstrip()) from None
        data = _check_order(problem, data)
    return problem, _in_family(problem, data)


def _match_ready(
    structure: Structure, description: dict[str, Any], data: Dataset
) -> tuple[Problem, Dataset]:
    """As `match`, for a structure that is already made. The description may name its arms."""
    kind = type(structure).__name__
    if has_duels(structure) != (data.items is not None):
        raise InputError(f"One of {kind} and the data is of duels, and the other is not.")
    names, objectives = description.get("arms"), description.get("objectives")
    own = data.items or data.arms
    if layout_of(structure) == OBJECTIVES and all(JOIN in name for name in own):
        pulled, _, outcomes = zip(*(name.rpartition(JOIN) for name in own), strict=True)
        names = names or list(dict.fromkeys(pulled))
        if not {*outcomes} <= {*getattr(structure, "objective_names", ())}:
            objectives = objectives or list(dict.fromkeys(outcomes))
    elif data.layout == "pulls":
        raise InputError(f"A table of pulls needs {kind} by its name, or in a problem file.")
    size = getattr(structure, "n_items", 0) if data.items else structure.n_arms
    is_numbered = set(own) <= set(as_names(range(size)))
    if names is None and not is_numbered and len(own) != size:
        raise InputError(
            f"The data has {len(own)} {'arms' if data.items is None else 'items'} and {kind} has "
            f"{size}. Name them all, as arms=[...]."
        )
    arms, items = name_arms(structure, names or (None if is_numbered else own), objectives)
    problem = Problem(structure, None, arms, items, description, kind)
    data = data.arranged(problem.names)
    if names is None:
        data = _check_order(problem, data)
    return problem, _in_family(problem, data)


def totals_in(data: Dataset) -> Totals:
    """The count, the mean and the squared deviations of each arm. An arm without data has 0."""
    return Totals(data.counts.astype(np.float64), np.nan_to_num(data.means), data.squares)


def history_in(data: Dataset) -> Matrix | None:
    """Rows of (arm, count, mean, squares) by date, or else in the table's order."""
    if (cells := data.period_cells) is not None and len(set(cells[:, 1])) < len(cells):
        return np.ascontiguousarray(cells[cells[:, 2] > 0, 1:5])
    if data.layout == "wide" or data.row_arms is None or data.row_rewards is None:
        return None
    order = slice(None) if data.row_periods is None else np.argsort(data.row_periods, kind="stable")
    return stretches(len(data.arms), data.row_arms[order], data.row_rewards[order])


def impossible_spreads(
    totals: Totals, structure: Structure, names: Sequence[str]
) -> tuple[str, ...]:
    """A note if some arm's summary has more spread than bounded rewards of its mean can have."""
    family, n_arms = structure.family, structure.n_arms
    most = np.full(n_arms, np.inf)
    for member, arms in members_of(family, n_arms):
        if (distribution := distribution_of(member)).limits_variance:
            most[arms] = totals.counts[arms] * distribution.variance(totals.means[arms])
    too_wide = np.flatnonzero(totals.squares > _ROUNDED_SPREAD * most.clip(0))
    return tuple(
        f"Rewards in this range cannot have both the mean and the sd of arm {names[arm]}, so its "
        "spread was taken to be the largest possible. Unless that is due to rounding, the range is "
        "wrong, and the guarantee does not hold."
        for arm in too_wide[:1]
    )


def _in_order(description: dict[str, Any], source: str, data: Dataset) -> Dataset:
    """The data, with any arms that it calls by their indices moved to those places."""
    own = data.items or data.arms
    if not source:
        return data
    try:
        alone = build_problem(description, source)
    except InputError:
        # The problem may lack only its size, which the data gives. Any other error comes up again.
        return data
    indices = alone.names
    if set(own) <= set(indices):
        return data.arranged(indices)
    if len(own) != len(indices):
        raise InputError(
            f"The data has {len(own)} {'arms' if data.items is None else 'items'} and {source} has "
            f"{len(indices)}. Name them in the problem, as arms = [...]."
        )
    return data


def _check_order(problem: Problem, data: Dataset) -> Dataset:
    """The data, with a note on its order if that matters to a problem that names no arms."""
    structure = problem.structure
    scales = structure.family.scales(structure.n_arms)
    are_alike = not isinstance(structure.family, Mixed)
    order_free = (
        type(structure) in _ORDER_FREE
        and are_alike
        and (structure.family.estimates_variance or scales.min() == scales.max())
    )
    if order_free or data.items is not None or data.arms == as_names(range(structure.n_arms)):
        return data
    if data.layout == "log" and not all(name.isdecimal() for name in data.arms):
        raise InputError(
            f"The order of the arms matters to {problem.source}, and a log does not give one. "
            "Name them in the problem, as arms = [...]."
        )
    more = ", ..." if len(data.arms) > _ARMS_IN_NOTE else ""
    start = ", ".join(data.arms[:_ARMS_IN_NOTE]) + more
    note = f"The problem does not name its arms, so they were taken in this order: {start}."
    return dataclasses.replace(data, notes=(*data.notes, note))


def _name_the_line(problem: Problem, data: Dataset) -> None:
    """Raise for the first reward that the family cannot give, if the data knows its line."""
    if data.row_lines is None or data.row_arms is None or data.row_rewards is None:
        return
    for line, arm, reward in zip(data.row_lines, data.row_arms, data.row_rewards, strict=True):
        try:
            problem.structure.family.of_arm(arm).check_reward(float(reward), problem.arms[arm])
        except InputError as error:
            raise InputError(f"Line {line} of the data: {error}") from None


def _in_family(problem: Problem, data: Dataset) -> Dataset:
    """The data with any rewards above a cap lowered to it, and checked against the family."""
    family = problem.structure.family
    if data.row_arms is not None and data.row_rewards is not None:
        rewards = capped(family, data.row_arms, data.row_rewards)
        if n_lowered := np.count_nonzero(rewards != data.row_rewards):
            new = from_rewards(data.layout, data.arms, data.row_arms, rewards)
            changed = ("means", "squares", "binary", "low", "high", "integral", "row_rewards")
            data = dataclasses.replace(
                data,
                notes=(*data.notes, f"The cap lowers {n_lowered:,} of the rewards."),
                **{name: getattr(new, name) for name in changed},
            )
    elif data.layout == "summaries" and getattr(family, "cap", None) is not None:
        note = "Summaries cannot be capped, so they must be of rewards that already were."
        data = dataclasses.replace(data, notes=(*data.notes, note))
    elif data.layout == "ratings" and data.high > (getattr(family, "cap", None) or math.inf):
        raise InputError("Rewards that are counted cannot be capped. Lower them in the table.")
    try:
        _check_family(problem, data)
    except InputError as error:
        if isinstance(family, Bounded) and (data.low < family.low or data.high > family.high):
            advice = "Give the least and the greatest possible reward, with --low and --high."
            raise InputError(f"{error} {advice}") from None
        raise
    return data


def _check_family(problem: Problem, data: Dataset) -> None:
    """Raise if the problem's family could not have given these rewards."""
    family = problem.structure.family
    if data.row_arms is not None and data.row_rewards is not None:
        try:
            check_rewards(family, problem.arms, data.row_arms, data.row_rewards)
        except InputError:
            _name_the_line(problem, data)
            raise
        return
    for arm, (count, mean) in enumerate(zip(data.counts.tolist(), data.means, strict=True)):
        name, own = problem.arms[arm], family.of_arm(arm)
        if count and data.binary:
            # The rewards were 0 or 1, and the mean tells which of the two occurred.
            for reward in {0.0 if mean < 1 else 1.0, 1.0 if mean > 0 else 0.0}:
                own.check_reward(reward, name)
        else:
            checked_summary(own, name, count, mean, 0.0)
            for rating in (data.low, data.high) if data.layout == "ratings" else ():
                own.check_reward(float(rating), name)
