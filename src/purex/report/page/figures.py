"""The figures of a verdict's page. Each function gives lines of HTML, or none if it has no data."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from purex.engine.replay import moments_of
from purex.report.page import svg
from purex.report.page.markup import tag
from purex.report.page.svg import Axis, Interval
from purex.report.verdict import finding as statuses
from purex.report.verdict import item_tables
from purex.report.verdict.finding import Finding, spoken
from purex.stopping.betting import Betting

#: A plot of intervals has at most this many rows.
MOST_ROWS = 24
# The plot of all the arms by rank, and a scatter, have at most this many points.
_MOST_POINTS = 500
# A scatter names at most this many items, and there are at most this many scatters.
_MOST_LABELS = 12
_MOST_SCATTERS = 6
# The allocation shows this many arms apart, one for each colour of the style sheet.
_MOST_COLOURS = 6

_CLASSES = {
    statuses.CHOSEN: "lead",
    statuses.LEADER: "lead",
    statuses.RULED_OUT: "out",
}


def intervals(finding: Finding) -> list[str]:
    """The first arms' means and intervals. Each objective has a plot, in its own unit."""
    result = finding.result
    groups = {"mean": finding.first_arms(MOST_ROWS)}
    if finding.has_objectives:
        arms = item_tables.arms_by_item(finding)[:MOST_ROWS]
        groups = dict(zip(item_tables.objective_names(finding), arms.T.tolist(), strict=True))
    elif not finding.numbers.have_one_unit:
        return []
    lines = []
    for title, shown in itertools.islice(groups.items(), _MOST_SCATTERS):
        rows = [_row(finding, arm, result.means[arm], *result.intervals[arm]) for arm in shown]
        lines += svg.interval_chart(rows, title, *_scale(finding, shown[0]))
    return [*lines, _key(finding, finding.first_arms(MOST_ROWS))]


def all_by_rank(finding: Finding) -> list[str]:
    """Every arm's mean and interval in order, where they are too many for a row each."""
    result = finding.result
    order = finding.order[np.isfinite(result.means[finding.order])]
    if len(order) <= MOST_ROWS or finding.items is not None or not finding.numbers.have_one_unit:
        return []
    ranks = np.unique(np.linspace(0, len(order) - 1, _MOST_POINTS).round().astype(np.int64))
    means, (lows, highs) = result.means[order[ranks]], result.intervals[order[ranks]].T
    x, y = Axis([1, len(order)], fit=True), Axis([means, lows, highs], *_scale(finding, 0))
    marks = [
        svg.band(x, y, ranks + 1, lows, highs, "faint"),
        svg.curve(x, y, ranks + 1, means),
    ]
    return svg.frame(x, y, "rank", f"The means and intervals of all {len(order):,} arms", marks)


def against_control(finding: Finding) -> list[str]:
    """The differences from the control, and the lifts."""
    result = finding.result
    shown = finding.first_arms(MOST_ROWS)
    lines = []
    if finding.numbers.have_one_unit and not finding.has_objectives:
        lines += _contrasts(finding, result.differences, shown, *_difference_axis(finding))
    return lines + _contrasts(finding, result.lifts, shown, "lift", 100.0, "%")


def against_leader(finding: Finding) -> list[str]:
    """A section on each arm's difference from the leader."""
    result, race = finding.result, finding.result._race
    if race is None or not (race.has_bounds and finding.leaders and finding.numbers.have_one_unit):
        return []
    shown = [arm for arm in finding.first_arms(MOST_ROWS) if arm != race.benchmark]
    ends = race.differences(np.array(shown, dtype=np.int64))
    if not np.isfinite(ends).any():
        return []
    gaps = result.means[shown] - result.means[race.benchmark]
    rows = [_row(finding, arm, gap, *end) for arm, gap, end in zip(shown, gaps, ends, strict=True)]
    leader = spoken(finding.arms[race.benchmark])
    side = "right" if race.podium.sign > 0 else "left"
    caption = (
        f"If an arm is truly among the best, the {side} end of its bar is the most by which it can "
        f"beat {leader}. Each bar is for one pair, and is not widened to hold for all at once."
    )
    if any(row.css_class == "out" and row.low <= 0 <= row.high for row in rows):
        caption += " Other evidence has ruled out the grey arms whose bars still reach zero."
    return [
        tag("h2", f"Difference from {leader}"),
        *svg.interval_chart(rows, *_difference_axis(finding), zero=True),
        tag("p", caption, "soft"),
    ]


def scatters(finding: Finding) -> list[str]:
    """The items in each pair of objectives, with those of the answer marked."""
    assert finding.items is not None
    result = finding.result
    arms = item_tables.arms_by_item(finding)
    named = item_tables.items_in_answer(finding)
    seen = np.flatnonzero(np.isfinite(result.means[arms]).all(axis=1)).tolist()
    shown = sorted(seen, key=lambda item: item not in named)[:_MOST_POINTS]
    if not shown:
        return []
    labelled = shown if len(shown) <= _MOST_LABELS else named[:_MOST_LABELS]
    titles = item_tables.objective_names(finding)
    lows, highs = result.intervals.T
    lines = []
    for pair in itertools.islice(itertools.combinations(range(len(titles)), 2), _MOST_SCATTERS):
        x, y = (
            Axis([result.means[own], *result.intervals[own].T], *_scale(finding, own[0]))
            for own in arms[shown][:, list(pair)].T
        )
        marks = []
        # The answer's items are drawn last, and so on top.
        for item in reversed(shown):
            name, css_class = finding.items[item], "lead" if item in named else "out"
            across, up = (
                Interval(name, result.means[arm], lows[arm], highs[arm], css_class)
                for arm in arms[item, list(pair)]
            )
            marks.append(svg.point(x, y, across, up, item in labelled))
        lines += svg.frame(x, y, titles[pair[0]], titles[pair[1]], marks, tall=True)
    mark = "in the answer" if result.decided else "in the leading answer"
    return [*lines, svg.legend([(mark, "lead"), ("the other items", "out")])]


def over_time(finding: Finding) -> list[str]:
    """A section on how the evidence grew, and where the samples went."""
    moments, are_estimates = moments_of(finding.result)
    if len(moments) < 3:
        return []
    samples = np.array([moment.samples for moment in moments])
    progress = np.array([moment.progress for moment in moments])
    x, share = Axis([0, samples[-1]], fit=True), Axis([0.0, 1.0], 100.0, "%")
    is_table = not (finding.result.sampling or finding.result.n_periods)
    lines = [tag("h2", "In the order of the rows" if is_table else "Over time")]
    if (is_known := np.isfinite(progress)).sum() > 1:
        mark = svg.curve(x, share, [0, *samples[is_known]], [0.0, *progress[is_known]])
        lines += svg.frame(x, share, "samples", "Evidence, as a share of what is needed", [mark])
        if are_estimates:
            lines.append(tag("p", "Earlier evidence is estimated from the totals then.", "soft"))
        elif finding.result.stopping == Betting.name:
            caption = (
                "Bets count at the most that they have won, so the line is level while they lose. "
                "It can fall when the leading answer changes."
            )
            lines.append(tag("p", caption, "soft"))

    counts = np.array([moment.counts for moment in moments], dtype=np.float64)
    follows = ~np.isin(np.arange(counts.shape[1]), finding.leaders)
    apart = np.lexsort((-counts[-1], follows))[:_MOST_COLOURS]
    tops = counts[:, apart].cumsum(axis=1) / np.maximum(counts.sum(axis=1, keepdims=True), 1.0)
    edges = [np.zeros(len(samples)), *tops.T]
    entries = [(finding.arms[arm], f"c{place}") for place, arm in enumerate(apart)]
    if (n_others := len(finding.arms) - len(apart)) > 0:
        edges.append(np.ones(len(samples)))
        entries.append((f"the other {n_others:,}", "out"))
    marks = [
        svg.band(x, share, [0, *samples], [low[0], *low], [high[0], *high], css_class)
        for (low, high), (_, css_class) in zip(itertools.pairwise(edges), entries, strict=True)
    ]
    title = f"Each arm's share of the {finding.counted_by_arm} so far"
    return [*lines, *svg.frame(x, share, "samples", title, marks), svg.legend(entries)]


def _contrasts(
    finding: Finding,
    contrasts: Sequence[tuple[int, float, float, float]] | None,
    shown: list[int],
    title: str,
    factor: float,
    unit: str,
) -> list[str]:
    ends = {arm: values for arm, *values in contrasts or ()}
    rows = [_row(finding, arm, *ends[arm]) for arm in shown if arm in ends]
    if not any(math.isfinite(row.estimate) for row in rows):
        return []
    return svg.interval_chart(rows, title, factor, unit, zero=True)


def _row(finding: Finding, arm: int, estimate: float, low: float, high: float) -> Interval:
    status = finding.statuses[arm] if finding.statuses else ""
    return Interval(finding.arms[arm], estimate, low, high, _CLASSES.get(status, ""))


def _key(finding: Finding, shown: list[int]) -> str:
    """What the colours of these arms' rows mean."""
    present = dict.fromkeys(finding.statuses[arm] for arm in shown) if finding.statuses else {}
    return svg.legend((status, _CLASSES.get(status, "mark")) for status in present if status)


def _scale(finding: Finding, arm: int) -> tuple[float, str]:
    """The factor and the unit of an axis for this arm's mean."""
    return (100.0, "%") if finding.numbers.is_rate(arm) else (1.0, "")


def _difference_axis(finding: Finding) -> tuple[str, float, str]:
    """The title, the factor and the unit of an axis for differences."""
    if finding.numbers.are_rates:
        return "difference, in percentage points", 100.0, ""
    return "difference", 1.0, ""
