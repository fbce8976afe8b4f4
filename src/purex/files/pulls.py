"""Fitting a table to a problem whose pulls have several outcomes."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np

from purex import registry
from purex.actions import arms_of, count_actions
from purex.errors import InputError
from purex.files.problem import Problem, as_names, build_problem
from purex.files.problem_keys import registered
from purex.files.tables.cells import folded, listed, quoted
from purex.files.tables.dataset import Dataset, from_rewards
from purex.files.tables.names import MAX_NUMBER_DIGITS, find_names
from purex.files.tables.request import JOIN, Outcomes
from purex.structure import OBJECTIVES, Structure, defines_method, layout_of


def outcomes_of(description: dict[str, Any], source: str) -> Outcomes | None:
    """What a problem says about the outcomes of a pull; None if there is only one."""
    try:
        name = registered("structure", description.get("structure"))
        named = as_names(description["objectives"]) if "objectives" in description else ()
    except InputError:
        # Building the problem will say what is wrong.
        if "structure" in description:
            build_problem(description, source)
        return None
    factory = registry.installed().find("structure", name).load()
    if layout_of(factory) == OBJECTIVES:
        return Outcomes(True, named or tuple(getattr(factory, "objective_names", ())), bool(named))
    is_class = isinstance(factory, type) and issubclass(factory, Structure)
    return Outcomes(False) if is_class and defines_method(factory, "actions") else None


def match_outcomes(
    description: dict[str, Any], source: str, data: Dataset
) -> tuple[Problem, Dataset] | None:
    """As `matching.match`, if the data names each arm by a pull and an outcome; else None."""
    if not all(JOIN in name for name in data.arms):
        return None
    outcomes = outcomes_of(description, source)
    if outcomes is not None and outcomes.are_objectives:
        return _by_items(description, source, data, outcomes)
    return _by_actions(build_problem(description, source), data) if data.layout == "pulls" else None


def _by_items(
    description: dict[str, Any], source: str, data: Dataset, outcomes: Outcomes
) -> tuple[Problem, Dataset]:
    """The problem, with the data's names for any items and objectives that it leaves unnamed."""
    parts = [name.rpartition(JOIN) for name in data.arms]
    items = list(dict.fromkeys(item for item, _, _ in parts))
    objectives = list(dict.fromkeys(objective for _, _, objective in parts))
    named = dict(description)
    notes = data.notes
    names_arms = "arms" in named and all(JOIN in name for name in as_names(named["arms"]))
    known = [folded(name) for name in outcomes.names]
    if not (names_arms or outcomes.are_required or {*map(folded, objectives)} <= {*known}):
        if known and (
            len(known) != len(objectives)
            or any(folded(o) in known and folded(o) != known[c] for c, o in enumerate(objectives))
        ):
            raise InputError(
                f"The data has the outcomes {listed(objectives)}, and {source} needs "
                f"{listed(outcomes.names)}. Say which are which, in that order, in the problem: "
                "objectives = [...]."
            )
        named["objectives"] = objectives
        order = ", ".join(objectives) + (f", for {', '.join(outcomes.names)}" if known else "")
        notes += (f"The problem does not name its objectives, so they were taken to be: {order}.",)
    if "arms" not in named:
        named["arms"] = _in_order(description, source, items, len(objectives))

    problem = build_problem(named, source)
    try:
        return problem, dataclasses.replace(data, notes=notes).arranged(problem.arms)
    except InputError:
        for arm, (item, _, _) in enumerate(parts):
            try:
                find_names([item], problem.items or (), "item")
            except InputError as error:
                raise InputError(f"{_place(data, arm)}: {error}") from None
        raise


def _in_order(description: dict[str, Any], source: str, items: list[str], d: int) -> list[str]:
    """The items of a problem that does not name them. They must be numbered if order matters."""
    size = description.get("n_items", len(items))
    for form in ("{}", "item {}"):
        numbered = [form.format(index) for index in range(len(items))]
        if size == len(items) and set(numbered) == set(items):
            return numbered
    for key, value in description.items():
        if isinstance(value, list) and key not in ("means", "objectives"):
            is_by_objective = len(value) == d and not any(isinstance(v, list) for v in value)
            if key == "costs" or not is_by_objective:
                raise InputError(
                    f"{source} gives {key} in an order of the items, which the data does not "
                    "tell. Name them in the problem, as arms = [...]."
                )
    return items


def _by_actions(problem: Problem, data: Dataset) -> tuple[Problem, Dataset]:
    """The data of pulls that give each action's index, and then its rewards in order."""
    assert data.row_arms is not None and data.row_rewards is not None
    structure = problem.structure
    n_actions = count_actions(structure)
    listing = structure.actions()
    names = [name.rpartition(JOIN)[0] for name in data.arms]
    width = len(names) // len(set(names))
    places = np.zeros(len(names), dtype=np.int32)
    for own in np.flatnonzero(data.counts).tolist():
        name, position = names[own], own % width
        if not (name.isdecimal() and len(name) <= MAX_NUMBER_DIGITS and int(name) < n_actions):
            raise InputError(
                f"{_place(data, own)}: {quoted(name)} is not the index of an action, from 0 to "
                f"{n_actions - 1}. If each column is an arm, name the arms so in the problem."
            )
        arms = arms_of(structure, int(name), listing)
        if position >= len(arms):
            raise InputError(
                f"{_place(data, own)}: there is an outcome in place {position + 1}, but action "
                f"{name} has only {len(arms)}. If each column is an arm, name the arms so in the "
                "problem."
            )
        places[own] = arms[position]
    by_arm = from_rewards("pulls", problem.arms, places[data.row_arms], data.row_rewards)
    note = "The outcomes of each row were taken in the order of its action's arms."
    return problem, dataclasses.replace(by_arm, notes=(*data.notes, note), row_lines=data.row_lines)


def _place(data: Dataset, arm: int) -> str:
    """What a message calls the place where an arm first has a reward."""
    if data.row_lines is None or data.row_arms is None or not data.counts[arm]:
        return "The data does not fit the problem"
    return f"Line {data.row_lines[(data.row_arms == arm).argmax()]} of the data"
