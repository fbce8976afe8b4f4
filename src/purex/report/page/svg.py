"""Plots as inline SVG. Places are percentages, so that text keeps its size on any screen."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from purex.report.page.markup import escaped, tag

# An axis has about this many steps. A narrow screen labels every other tick.
_STEPS = 5
# This is in pixels.
_FRAME_HEIGHT = 200
# A label inside a plot is cut to this many characters.
_LONGEST_LABEL = 18
# Ticks that are larger than this, or finer than its inverse, are written with an exponent.
_MOST_PLAIN = 1e7
# An axis spans at least this fraction of its values' size, so that its ticks are distinct floats.
_LEAST_SPAN = 1e-9


class Axis:
    """A range with round ends, which holds all the finite values that it is given."""

    def __init__(self, values: Any, factor: float = 1.0, unit: str = "", fit: bool = False) -> None:
        """Ticks are labelled as the value times `factor`. With `fit`, the ends are not rounded."""
        values = np.asarray(values, dtype=np.float64).ravel()
        values = values[np.isfinite(values)]
        low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
        size = max(abs(low), abs(high))
        if high - low <= _LEAST_SPAN * size:
            low, high = low - (size or 1.0) / 10, high + (size or 1.0) / 10
        rough = high / _STEPS - low / _STEPS
        power = 10.0 ** math.floor(math.log10(rough))
        self._step = next(m * power for m in (1, 2, 5, 10) if m * power >= rough * 0.8)
        first, last = math.floor(low / self._step + 1e-9), math.ceil(high / self._step - 1e-9)
        self._low, self._high = (low, high) if fit else (first * self._step, last * self._step)
        self._multiples = [
            k for k in range(first, last + 1) if not fit or low <= k * self._step <= high
        ]
        self._factor, self._unit = factor, unit

    def place(self, value: float) -> float:
        """From 0 at the low end to 100 at the high one. What lies beyond is drawn at the end."""
        return 100 * min(max((value - self._low) / (self._high - self._low), 0.0), 1.0)

    def ticks(self) -> list[tuple[float, str, str]]:
        """Each tick's place, its label, and the attribute that hides it on a narrow screen."""
        return [
            (self.place(k * self._step), self._label(k * self._step), ' class="minor"' * (k % 2))
            for k in self._multiples
        ]

    def _label(self, value: float) -> str:
        value, step = value * self._factor, self._step * self._factor
        decimals = max(-math.floor(math.log10(step) + 1e-9), 0)
        is_plain = abs(value) < _MOST_PLAIN and step > 1 / _MOST_PLAIN
        return (f"{value:,.{decimals}f}" if is_plain else f"{value:.10g}") + self._unit


class Interval(NamedTuple):
    """One row of a plot of intervals."""

    name: str
    estimate: float
    low: float
    high: float
    css_class: str = ""


def interval_chart(
    rows: Sequence[Interval], title: str, factor: float, unit: str, zero: bool = False
) -> list[str]:
    """A bar for each interval with a dot at its estimate; with `zero`, a line at zero too."""
    axis = Axis([*(x for row in rows for x in row[1:4]), *[0.0] * zero], factor, unit)
    grid = "".join(_vertical(place, "grid") for place, _, _ in axis.ticks())
    grid += _vertical(axis.place(0.0), "zero") if zero else ""
    lines = [f'<figure class="rows" role="img" aria-label="{escaped(title)}">']
    for row in rows:
        marks = ""
        if row.low <= row.high:
            # An interval with no end is faint, since it only runs off the axis.
            faint = "" if math.isfinite(row.high - row.low) else " faint"
            ends = f'x1="{axis.place(row.low):.2f}%" x2="{axis.place(row.high):.2f}%"'
            marks = f'<line class="bar{faint}" {ends} y1="50%" y2="50%"/>'
        if math.isfinite(row.estimate):
            marks += f'<circle cx="{axis.place(row.estimate):.2f}%" cy="50%" r="4.5"/>'
        drawing = f'<div class="row"><svg class="{row.css_class}">{grid}{marks}</svg></div>'
        lines.append(tag("span", row.name, row.css_class) + drawing)
    return [*lines, f'<div></div><svg height="42">{_labels_below(axis, title, "0")}</svg></figure>']


def frame(
    x: Axis, y: Axis, x_title: str, y_title: str, marks: Iterable[str], tall: bool = False
) -> list[str]:
    """A plot with two axes and a grid, around these marks."""
    parts = [_vertical(place, "grid") for place, _, _ in x.ticks()]
    for place, label, _ in y.ticks():
        at = f"{100 - place:.2f}%"
        parts.append(f'<line class="grid" x2="100%" y1="{at}" y2="{at}"/>')
        parts.append(f'<text x="-6" y="{at}" dy="4" text-anchor="end">{label}</text>')
    height = _FRAME_HEIGHT * (3 if tall else 2) // 2
    return [
        f'<figure role="img" aria-label="{escaped(f"{y_title}, by {x_title}")}">',
        tag("div", y_title, "soft"),
        f'<div class="frame"><svg height="{height}">',
        *parts,
        *marks,
        _labels_below(x, x_title, "100%"),
        "</svg></div></figure>",
    ]


def curve(x: Axis, y: Axis, xs: Any, ys: Any, css_class: str = "") -> str:
    """A line through these points."""
    return _stretched(f'<polyline class="curve {css_class}" points="{_points(x, y, xs, ys)}"/>')


def band(x: Axis, y: Axis, xs: Any, lows: Any, highs: Any, css_class: str) -> str:
    """The area between two lines."""
    outline = _points(x, y, [*xs, *xs[::-1]], [*lows, *highs[::-1]])
    return _stretched(f'<polygon class="{css_class}" points="{outline}"/>')


def point(x: Axis, y: Axis, across: Interval, up: Interval, is_labelled: bool) -> str:
    """A dot with its two intervals, under the name and the class of `across`."""
    at_x, at_y = f"{x.place(across.estimate):.2f}%", f"{100 - y.place(up.estimate):.2f}%"
    left, right = (f"{x.place(end):.2f}%" for end in (across.low, across.high))
    bottom, top = (f"{100 - y.place(end):.2f}%" for end in (up.low, up.high))
    label = ""
    if is_labelled:
        name = across.name
        name = name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 1]}…"
        # A label points toward the middle, so that it stays inside the plot.
        side = 'dx="7"' if x.place(across.estimate) < 50 else 'dx="-7" text-anchor="end"'
        label = f'<text x="{at_x}" y="{at_y}" dy="-7" {side}>{escaped(name)}</text>'
    return (
        f'<g class="{across.css_class}">{tag("title", across.name)}'
        f'<line class="bar faint" x1="{left}" x2="{right}" y1="{at_y}" y2="{at_y}"/>'
        f'<line class="bar faint" x1="{at_x}" x2="{at_x}" y1="{bottom}" y2="{top}"/>'
        f'<circle cx="{at_x}" cy="{at_y}" r="5"/>{label}</g>'
    )


def legend(entries: Iterable[tuple[str, str]]) -> str:
    """Each name, after a square in the colour of its class."""
    keys = (
        f'<span><i class="{css_class}"></i>{escaped(name)}</span>' for name, css_class in entries
    )
    return f'<div class="legend">{"".join(keys)}</div>'


def share_bar(share: float) -> str:
    """A bar for a table's cell, whose length is this share of the cell's width."""
    return f'<rect y="2" height="12" width="{100 * share:.2f}%"/>'


def _vertical(place: float, css_class: str) -> str:
    return f'<line class="{css_class}" x1="{place:.2f}%" x2="{place:.2f}%" y2="100%"/>'


def _labels_below(axis: Axis, title: str, top: str) -> str:
    """The labels of a horizontal axis, and its title under them."""
    labels = "".join(
        f'<text{minor} x="{place:.2f}%" y="{top}" dy="16" text-anchor="middle">{label}</text>'
        for place, label, minor in axis.ticks()
    )
    return f'{labels}<text x="50%" y="{top}" dy="36" text-anchor="middle">{escaped(title)}</text>'


def _points(x: Axis, y: Axis, xs: Any, ys: Any) -> str:
    return " ".join(f"{x.place(a):.2f},{100 - y.place(b):.2f}" for a, b in zip(xs, ys, strict=True))


def _stretched(shape: str) -> str:
    """A shape whose coordinates run from 0 to 100, stretched over the plot."""
    return f'<svg viewBox="0 0 100 100" preserveAspectRatio="none">{shape}</svg>'
