"""The figure of a comparison."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from purex.arrays import Floats
from purex.errors import InputError, suggestion
from purex.report import plots
from purex.simulation.jobs import Job
from purex.simulation.simulate import Simulation
from purex.simulation.traces import trace_evidence, trace_steps

PANELS = ("times", "allocation", "growth", "evidence", "forced", "pieces")

# The panels on the rounds of FWS play runs again, step by step. This many are enough for a median.
_MOST_TRACED_RUNS = 100


@dataclass(frozen=True, kw_only=True, eq=False)
class PanelData:
    """What the panels show. All but "growth" are drawn at one δ."""

    delta: float
    #: The simulation of each rule at `delta`.
    at_delta: Sequence[Simulation]
    #: For each rule, its simulation at every δ.
    curves: Sequence[Sequence[Simulation]]
    #: For each δ, the lower bound on the mean cost; NaN if it is not known. A sample costs one
    #: unless there are costs.
    lower_bounds: Mapping[float, float]
    #: The optimal allocation ω*, if it is known.
    optimum: Floats | None
    arm_names: Sequence[str]
    #: The job of the first rule at `delta`. The traces play it again, those of rounds under FWS.
    traced_job: Job


def default_panels(n_deltas: int) -> list[str]:
    """The panels that suit any rule. It takes two values of δ to show a growth."""
    if n_deltas > 1:
        return ["times", "allocation", "growth", "evidence"]
    return ["times", "allocation", "evidence"]


def check_panels(panels: Sequence[str]) -> None:
    """Refuse an unknown panel, and an empty list."""
    for panel in panels or [""]:
        if panel not in PANELS:
            raise InputError(f"Unknown panel {panel!r}. {suggestion(str(panel), PANELS)}")


def draw_panels(panels: Sequence[str], data: PanelData) -> Any:
    """A matplotlib figure of these panels."""
    job = data.traced_job
    unit = "samples" if job.costs is None else "cost"
    # Two panels show the same trace, which is slow to make.
    steps = functools.cache(lambda: trace_steps(job, min(job.runs, _MOST_TRACED_RUNS)))
    figure, grid = plots.new_figure(len(panels), columns=3 if len(panels) % 3 == 0 else 2)
    for panel, axes in zip(panels, grid, strict=True):
        if panel == "times":
            plots.stopping_times(axes, data.at_delta, data.lower_bounds[data.delta], unit)
        elif panel == "allocation":
            plots.allocations(axes, data.at_delta, data.optimum, data.arm_names)
        elif panel == "growth":
            plots.growth(axes, data.curves, data.lower_bounds, unit)
        elif panel == "evidence":
            plots.evidence(axes, trace_evidence(job), data.at_delta[0].sampling, data.delta)
        elif panel == "forced":
            plots.forced_rounds(axes, steps(), data.delta)
        else:
            plots.active_pieces(axes, steps(), data.delta)
    return figure
