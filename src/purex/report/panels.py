"""The figure of a comparison."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from purex.errors import InputError, suggestion
from purex.report import plots
from purex.simulation.traces import trace_evidence, trace_steps

if TYPE_CHECKING:
    from purex.report.comparison import Comparison

PANELS = ("times", "allocation", "growth", "evidence", "forced", "pieces")
_MOST_TRACED = 100  # runs


def check_panels(panels: Sequence[str]) -> None:
    for panel in panels or [""]:
        if panel not in PANELS:
            raise InputError(f"Unknown panel {panel!r}. {suggestion(str(panel), PANELS)}")


def draw(
    comparison: Comparison,
    path: str | os.PathLike[str] | None,
    panels: Sequence[str] | None,
    delta: float,
    arms: Sequence[str] | None,
) -> Any:
    if panels is None:
        panels = [name for name in PANELS[:4] if name != "growth" or len(comparison.deltas) > 1]
    panels = [panels] if isinstance(panels, str) else panels
    check_panels(panels)
    plots.check_can_plot(path)
    rules, deltas, bound = comparison.sampling, comparison.deltas, comparison._bound
    chosen, job = [comparison[rule, delta] for rule in rules], comparison._job_at(rules[0], delta)
    steps = functools.cache(lambda: trace_steps(job, min(job.runs, _MOST_TRACED)))
    figure, grid = plots.new_figure(len(panels), 3 if len(panels) % 3 == 0 else 2)
    for panel, axes in zip(panels, grid, strict=True):
        if panel == "times":
            plots.stopping_times(axes, chosen, comparison._fewest(delta))
        elif panel == "allocation":
            known = bound is not None and 0 < bound.characteristic_time < math.inf
            optimum = bound.allocation if bound is not None and known else None
            plots.allocations(axes, chosen, optimum, comparison._names(arms))
        elif panel == "growth":
            curves = [[comparison[rule, at] for at in deltas] for rule in rules]
            plots.growth(axes, curves, {at: comparison._fewest(at) for at in deltas})
        elif panel == "evidence":
            plots.evidence(axes, trace_evidence(job), rules[0], delta)
        elif panel == "forced":
            plots.forced_rounds(axes, steps(), delta)
        else:
            plots.active_pieces(axes, steps(), delta)
    if path is not None:
        plots.save(figure, path)
    return figure
