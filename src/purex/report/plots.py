"""The kinds of plot, each drawn on one matplotlib axes."""

from __future__ import annotations

import importlib
import io
import math
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from purex.arrays import Floats
from purex.errors import InputError, PluginError
from purex.files.saving import save_bytes
from purex.paths import shown
from purex.printing import printable
from purex.report.recognition import DOTS_PER_INCH, PANEL_INCHES
from purex.simulation.simulate import Simulation
from purex.simulation.traces import EvidenceTrace, Steps

# These are Okabe and Ito's colours, which the colour-blind can tell apart. When they have all been
# used, they start again with the next marker.
_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#999999", "#B8A900")
_MARKERS = "os^Dv"

_SUFFIXES = (".png", ".pdf", ".svg")

# With more arms than this, names and bars no longer fit, and an allocation is drawn as dots.
_MOST_NAMED_ARMS = 24

# A label is cut to this many characters, so that it leaves room for the plot.
_LONGEST_LABEL = 30

# About this many characters fit side by side under a panel. Names that need more are slanted.
_CHARACTERS_ACROSS = 62

# A legend with more entries than this is set in two columns.
_MOST_ENTRIES_IN_COLUMN = 4

# Arms are one unit apart. An arm's bars together, and its mark of ω*, are this wide.
_BARS_WIDTH = 0.8
_OPTIMUM_WIDTH = 0.9

# Counts on an axis are written in full, with commas.
_COUNT_FORMAT = "{x:,.10g}"


def check_can_plot(path: str | os.PathLike[str] | None) -> None:
    """Refuse an unknown format or a missing matplotlib, before the work and not after it."""
    if path is not None and Path(path).suffix.lower() not in _SUFFIXES:
        raise InputError(f"{shown(path)}: a plot's name must end in {', '.join(_SUFFIXES)}.")
    try:
        importlib.import_module("matplotlib")
    except ImportError:
        raise PluginError("Plots need matplotlib: pip install 'purex-bandits[plot]'") from None


def new_figure(n_panels: int, columns: int = 2) -> tuple[Any, list[Any]]:
    """A figure and its panels. It needs no display, and leaves matplotlib's settings alone."""
    from matplotlib.figure import Figure

    columns = min(columns, n_panels)
    rows = math.ceil(n_panels / columns)
    width, height = PANEL_INCHES
    figure = Figure(figsize=(width * columns, height * rows), layout="constrained")
    panels = [figure.add_subplot(rows, columns, place + 1) for place in range(n_panels)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="0.9")
        axes.set_axisbelow(True)
    return figure, panels


def save(figure: Any, path: str | os.PathLike[str]) -> None:
    """Write the figure, in the format that the name ends in."""
    drawn = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        # The whole figure is saved whatever matplotlib's settings say, since purex knows its own
        # plots by their size.
        figure.savefig(
            drawn,
            format=Path(path).suffix[1:].lower(),
            dpi=DOTS_PER_INCH,
            bbox_inches=figure.bbox_inches,
        )
    save_bytes(path, drawn.getvalue())


def _label(text: str) -> str:
    """Text that matplotlib will neither read as a formula nor leave out of a legend."""
    text = printable(text)
    if len(text) > _LONGEST_LABEL:
        text = text[: _LONGEST_LABEL - 1] + "…"
    text = text.replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def _style(place: int) -> dict[str, str]:
    """The colour and the marker of the rule at this place in a list."""
    marker = _MARKERS[place // len(_COLOURS) % len(_MARKERS)]
    return {"color": _COLOURS[place % len(_COLOURS)], "marker": marker}


def _name_ticks(axes: Any, names: Sequence[str]) -> None:
    """Write the names along the horizontal axis."""
    crowded = len(names) * (1 + max(map(len, names))) > _CHARACTERS_ACROSS
    slant = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axes.set_xticks(range(len(names)), names, **slant)


def _legend(axes: Any, place: str = "best") -> None:
    entries = len(axes.get_legend_handles_labels()[0])
    columns = 2 if entries > _MOST_ENTRIES_IN_COLUMN else 1
    axes.legend(fontsize="small", frameon=False, ncols=columns, loc=place)


def _leave_room_for_legend(axes: Any, stretch: float) -> None:
    """Start the vertical axis at zero, and raise its top by this factor."""
    axes.set_ylim(0, stretch * axes.get_ylim()[1])


def stopping_times(
    axes: Any, simulations: Sequence[Simulation], lower_bound: float, unit: str = "samples"
) -> None:
    """Quartiles, with whiskers at the 5th and 95th percentiles and a star at the mean.

    What is drawn is the cost of each run, which is its samples unless the `unit` is "cost".
    """
    boxes = axes.boxplot(
        [each.cost for each in simulations],
        positions=range(len(simulations)),
        whis=(5, 95),
        showfliers=False,
        patch_artist=True,
        medianprops={"color": "black"},
    )
    for place, box in enumerate(boxes["boxes"]):
        box.set(facecolor=_style(place)["color"], alpha=0.75)
    axes.plot([each.mean_cost for each in simulations], "k*", label="mean", zorder=3)
    if math.isfinite(lower_bound):
        axes.axhline(lower_bound, color="black", linestyle="--", linewidth=1, label="lower bound")
    names = [
        _label(each.sampling) + (f"\n{each.undecided:,} undecided" if each.undecided else "")
        for each in simulations
    ]
    _name_ticks(axes, names)
    axes.set(ylabel=unit, title=f"Stopping times, δ = {simulations[0].delta:g}")
    _leave_room_for_legend(axes, stretch=1.15)
    axes.yaxis.set_major_formatter(_COUNT_FORMAT)
    axes.legend(fontsize="small", frameon=False, ncols=2, loc="upper left")


def allocations(
    axes: Any, simulations: Sequence[Simulation], optimum: Floats | None, names: Sequence[str]
) -> None:
    """Each rule's share of the samples on each arm, beside the optimal share if it is known."""
    arms = np.arange(len(names))
    width = _BARS_WIDTH / len(simulations)
    named = len(names) <= _MOST_NAMED_ARMS
    for place, each in enumerate(simulations):
        style = {"color": _style(place)["color"], "label": _label(each.sampling)}
        if named:
            offset = (place + 0.5) * width - _BARS_WIDTH / 2
            hatch = "///" if place >= len(_COLOURS) else None
            axes.bar(arms + offset, 100 * each.allocation, width, hatch=hatch, **style)
        else:
            axes.plot(arms, 100 * each.allocation, ".", **style)
    if optimum is not None:
        reach = _OPTIMUM_WIDTH / 2
        axes.hlines(100 * optimum, arms - reach, arms + reach, color="black", label="optimal, ω*")
    if named:
        _name_ticks(axes, [_label(name) for name in names])
    axes.set(xlabel="arm", ylabel="% of samples", title=f"Allocation, δ = {simulations[0].delta:g}")
    _leave_room_for_legend(axes, stretch=1.1 + 0.04 * len(simulations))
    _legend(axes)


def growth(
    axes: Any,
    curves: Sequence[Sequence[Simulation]],
    lower_bounds: Mapping[float, float],
    unit: str = "samples",
) -> None:
    """The mean against log(1/δ), with bars of two standard errors."""
    for place, curve in enumerate(curves):
        points = sorted(
            (-math.log(each.delta), each.mean_cost, 2 * each.cost_stderr) for each in curve
        )
        x, y, error = np.array(points).T
        label = _label(curve[0].sampling)
        if any(each.undecided for each in curve):
            label += " (cut by budget)"
        axes.errorbar(x, y, np.nan_to_num(error), markersize=4, label=label, **_style(place))
    x, y = np.array(sorted((-math.log(delta), least) for delta, least in lower_bounds.items())).T
    if np.isfinite(y).all():
        axes.plot(x, y, "k.--", linewidth=1, label="lower bound")
    axes.set(xlabel="log(1/δ)", ylabel=f"mean {unit}", title="Growth with confidence")
    _leave_room_for_legend(axes, stretch=1 + 0.03 * len(curves))
    axes.yaxis.set_major_formatter(_COUNT_FORMAT)
    _legend(axes, "upper left")


def evidence(axes: Any, trace: EvidenceTrace, rule: str, delta: float) -> None:
    """The statistic and its threshold in the course of one run."""
    axes.plot(trace.samples, trace.statistic, color=_COLOURS[0], label="evidence, weakest piece")
    axes.plot(trace.samples, trace.threshold, "k--", linewidth=1, label="its threshold")
    axes.set(xlabel="samples", ylabel="nats", title=f"One run of {_label(rule)}, δ = {delta:g}")
    _leave_room_for_legend(axes, stretch=1.2)
    _legend(axes)


def forced_rounds(axes: Any, steps: Steps, delta: float) -> None:
    """How many rounds of FWS so far were forced, and how many had a single active piece."""
    axes.plot(steps.rounds, steps.forced, color=_COLOURS[1], label="forced exploration")
    axes.plot(steps.rounds, steps.single, color=_COLOURS[0], label="one active piece")
    axes.plot(steps.rounds, steps.rounds, "k:", linewidth=1, label="all rounds")
    axes.set(xlabel="round", ylabel="rounds so far (median)", title=f"FWS rounds, δ = {delta:g}")
    _legend(axes)


def active_pieces(axes: Any, steps: Steps, delta: float) -> None:
    """The share of the rounds of FWS with each number of active pieces."""
    colours = [_COLOURS[1], *[_COLOURS[0]] * (len(steps.shares) - 1)]
    axes.bar(range(len(steps.shares)), 100 * steps.shares, color=colours)
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="active pieces (0: forced exploration)", ylabel="% of rounds")
    axes.set_title(f"FWS active pieces, δ = {delta:g}")
