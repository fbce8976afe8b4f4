"""The tables of a verdict's arms, of their differences from a control, and of its actions."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from purex.actions import arms_of
from purex.report.columns import largest_rows
from purex.report.text_tables import TextTable
from purex.report.verdict.finding import Finding, spoken
from purex.report.verdict.numbers import lift
from purex.report.wording import roughly
from purex.storage.tickets import action_name


def arm_table(finding: Finding, shown: Sequence[int]) -> TextTable:
    """A row for each of these arms: its standing, samples, mean and interval, and any forecast."""
    result, numbers, more = finding.result, finding.numbers, finding.more
    columns = {"arm": [finding.arms[arm] for arm in shown]}
    if finding.statuses is not None:
        columns["status"] = [finding.statuses[arm] for arm in shown]
    n_words = len(columns)
    columns[finding.counted_by_arm] = [f"{result.counts[arm]:,}" for arm in shown]
    values = {"mean": result.means, "low": result.intervals[:, 0], "high": result.intervals[:, 1]}
    for title, column in values.items():
        columns[title] = [numbers.mean(column[arm], arm) for arm in shown]
    if result.ranges is not None and not numbers.are_rates:
        for title, column in zip(("least", "greatest"), result.ranges.T, strict=True):
            columns[title] = [f"{x:,.6g}" if math.isfinite(x) else "-" for x in column[list(shown)]]
    if more is not None and 0 < more.sum() < math.inf:
        columns["more needed"] = [roughly(more[arm]) for arm in shown]
    return TextTable(list(columns), list(zip(*columns.values(), strict=True)), n_words)


def arms_caption(finding: Finding, n_shown: int, where_else: str) -> str:
    """What the table of arms leaves out, and what its intervals mean."""
    result = finding.result
    cut = ""
    if n_shown < len(finding.arms):
        which = f"leading {n_shown:,}" if finding.podium else f"{n_shown:,} most sampled"
        cut = f"These are the {which} of {len(finding.arms):,} arms; {where_else}. "
    if result.n_periods:
        cut += "Each mean is an average over the periods. "
    elif result.about and np.ptp(result.counts):
        cut += (
            "Each mean is over the items that its arm was scored on. The verdict compares arms "
            "only on items that they share. "
        )
    holds = "The intervals hold"
    if result.failed_assumptions:
        holds = "If the assumptions were true, the intervals would hold"
    return (
        f"{cut}{holds} for all arms and at all times together, with probability "
        f"{1 - result.delta:.12g}. A verdict can come while they still overlap."
    )


def control_name(finding: Finding) -> str:
    """The name of the control, which is an item if the arms are objectives."""
    names = finding.items if finding.has_objectives and finding.items else finding.arms
    assert finding.result.control is not None
    return names[finding.result.control]


def control_table(finding: Finding, shown: Sequence[int]) -> tuple[TextTable, str] | None:
    """A row for each of these arms against the control, and a caption; None with no control."""
    result, numbers = finding.result, finding.numbers
    if result.control is None or not result.differences:
        return None
    differences = {arm: ends for arm, *ends in result.differences}
    lifts = {arm: ends for arm, *ends in result.lifts or ()}
    rows = [
        [
            finding.arms[arm],
            *(numbers.difference(value, arm) for value in differences[arm]),
            *map(lift, lifts.get(arm, [math.nan] * 3)),
        ]
        for arm in shown
        if arm in differences
    ]
    name = control_name(finding)
    header = [f"against {name}", "difference", "low", "high", "lift", "low", "high"]
    caption = f"A lift is the difference as a share of the mean of {spoken(name)}."
    if any(numbers.is_rate(arm) for arm in differences):
        caption = f"A difference of rates is in percentage points. {caption}"
    return TextTable(header, rows), caption


def action_table(finding: Finding, most_rows: int) -> tuple[TextTable, str] | None:
    """A row for each of the most pulled actions, and a caption if any is left out.

    It is None if the structure defines no actions, or their pulls are not known.
    """
    structure, pulls = finding.structure, finding.result.pulls
    if not finding.has_actions or pulls is None or not pulls.any():
        return None
    shown = [action for action in largest_rows(pulls, most_rows) if pulls[action]]
    listing = structure.actions()
    names = [action_name(arms_of(structure, a, listing), finding.arms, structure) for a in shown]
    rows = [[name, str(a), f"{pulls[a]:,}"] for name, a in zip(names, shown, strict=True)]
    n_pulled = np.count_nonzero(pulls)
    cut = f"These are the {len(shown):,} most pulled of the {n_pulled:,} actions that were pulled."
    return TextTable(["name", "action", "pulls"], rows), cut if len(shown) < n_pulled else ""
