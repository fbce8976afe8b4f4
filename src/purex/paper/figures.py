"""The paper's experimental figures."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from purex.bound import fewest_samples
from purex.paper.replay import SHOWN_DELTA, Replay
from purex.report import plots
from purex.simulation.traces import trace_steps

# Tracing is slow, so the figures of rounds use as many runs as add up to about this many rounds.
_TRACED_ROUNDS = 600_000


def draw_figures(replays: Sequence[Replay], folder: Path) -> list[Path]:
    """Write the figures of these instances, and list the files."""
    figures = {
        "stopping-times": _stopping_times(replays),
        "allocations": _allocations(replays),
        "rounds": _rounds([each for each in replays if each.instance.round_figures]),
        "l1-means": _means([each for each in replays if each.instance.name == "l1"]),
    }
    files = {folder / f"{name}.png": each for name, each in figures.items() if each is not None}
    for file, figure in files.items():
        plots.save(figure, file)
    return list(files)


def _stopping_times(replays: Sequence[Replay]) -> Any:
    """A box plot for each instance."""
    figure, grid = plots.new_figure(len(replays))
    for replay, axes in zip(replays, grid, strict=True):
        least = fewest_samples(replay.bound.characteristic_time, SHOWN_DELTA)
        plots.stopping_times(axes, replay.shown(), least)
        _set_title(axes, f"Figure {replay.instance.box_plot}", replay, SHOWN_DELTA)
    return figure


def _allocations(replays: Sequence[Replay]) -> Any:
    """Each instance's table of allocations as bars, with arms numbered from 1 as in the paper."""
    figure, grid = plots.new_figure(len(replays))
    for replay, axes in zip(replays, grid, strict=True):
        names = [str(arm + 1) for arm in range(replay.instance.structure.n_arms)]
        plots.allocations(axes, replay.shown(), replay.bound.allocation, names)
        _set_title(axes, f"Table {replay.instance.allocations_table.number}", replay, SHOWN_DELTA)
    return figure


def _rounds(replays: Sequence[Replay]) -> Any:
    """The forced rounds and active pieces of FWS at the smallest δ; None with no instance."""
    if not replays:
        return None
    figure, grid = plots.new_figure(2 * len(replays))
    for replay, left, right in zip(replays, grid[::2], grid[1::2], strict=True):
        delta = replay.instance.deltas[-1]
        job = dataclasses.replace(replay.fws_job, deltas=(delta,))
        runs = round(_TRACED_ROUNDS / replay.simulations["FWS", delta].mean_samples)
        steps = trace_steps(job, min(job.runs, max(runs, 1)))
        plots.forced_rounds(left, steps, delta)
        plots.active_pieces(right, steps, delta)
        for axes, number in zip((left, right), replay.instance.round_figures or (), strict=True):
            _set_title(axes, f"Figure {number}", replay, delta)
    return figure


def _means(replays: Sequence[Any]) -> Any:
    """The true means of a Lipschitz instance against position; None with no instance."""
    if not replays:
        return None
    figure, (axes,) = plots.new_figure(1)
    instance = replays[0].instance
    axes.plot(instance.structure.positions[:, 0], instance.truth, "o-")
    axes.set(xlabel="position", ylabel="mean reward", title=f"Figure 8. {instance.title}")
    return figure


def _set_title(axes: Any, name: str, replay: Replay, delta: float) -> None:
    axes.set_title(f"{name}. {replay.instance.title}, δ = {delta:g}")
