"""A live result with each arm's difference from the control, and its lift."""

from __future__ import annotations

import dataclasses
from typing import Any

from purex.engine.control import compare_with_control
from purex.engine.result import Result
from purex.live.earlier import index_of
from purex.live.state import ExperimentState
from purex.structure import OBJECTIVES, layout_of


def with_control(state: ExperimentState, result: Result, control: Any) -> Result:
    """The result, compared with this control, or else with the structure's own if it has one."""
    config = state.config
    if control is None and state.by_period is not None:
        control = getattr(config.structure, "control", None)
    if control is None:
        return result
    has_items = config.items is not None and layout_of(config.structure) == OBJECTIVES
    index = index_of(control, config.items if has_items and config.items else config.arms)
    found = compare_with_control(state.tester.monitor, index)
    return dataclasses.replace(
        result,
        control=index,
        differences=found.differences,
        lifts=found.lifts,
        notes=(*result.notes, found.meaning),
    )
