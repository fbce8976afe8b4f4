"""A verdict as one HTML page, or as a fragment for a notebook."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from purex.report.columns import MOST_ROWS_IN_TERMINAL
from purex.report.groups import Verdicts
from purex.report.page import figures
from purex.report.page.markup import folded, page, table, tag
from purex.report.page.svg import share_bar
from purex.report.verdict import arm_tables, item_tables, opening, small_print
from purex.report.verdict.finding import Finding, spoken

# A table is cut to this many rows, so that a browser opens the page at once.
_MOST_ARMS_SHOWN = 2000
_MOST_ACTIONS_SHOWN = 50


def verdict_page(finding: Finding) -> Iterator[str]:
    """The lines of the page on one test."""
    result = finding.result
    headline = opening.headline(finding)
    is_sound = result.decided and not result.failed_assumptions
    body = [tag("h1", headline, "decided" if is_sound else ""), *_opening(finding)]
    if finding.has_duels:
        body += _duels_section(finding)
    if finding.has_objectives:
        items = item_tables.objective_table(finding, _MOST_ARMS_SHOWN)
        body += [tag("h2", "Items"), *figures.scatters(finding), *table(items)]
    body += _control_section(finding)
    if not finding.has_duels:
        body += _arms_section(finding)
    if result.control is None:
        body += figures.against_leader(finding)
    body += _actions_section(finding)
    body += figures.over_time(finding)
    body += _small_print(finding, small_print.details(result))
    return page(headline, body)


def group_page(verdicts: Verdicts) -> Iterator[str]:
    """The lines of the page on many tests."""
    title = f"Verdicts by {verdicts.by}"
    bars = (share_bar(share) for share in verdicts.evidence_shares)
    body = itertools.chain(
        [tag("h1", title), tag("p", verdicts.summary())],
        (tag("p", line, "soft") for line in opening.how_it_was_read(verdicts.first)),
        (tag("p", warning, "warning") for warning in verdicts.warnings),
        table(verdicts.table(), {"share of evidence needed": bars}),
        _small_print(verdicts.first, verdicts.caveat(), verdicts.guarantee()),
    )
    return page(title, body)


def fragment(finding: Finding) -> str:
    """The opening and the main tables, with no style of their own, for a notebook."""
    shown = finding.first_arms(MOST_ROWS_IN_TERMINAL)
    caption = arm_tables.arms_caption(finding, len(shown), "to_frame() gives all")
    tables = [(arm_tables.arm_table(finding, shown), caption)]
    if finding.has_duels:
        tables = [(item_tables.duel_table(finding), item_tables.duel_caption(finding))]
    if contrasts := arm_tables.control_table(finding, shown):
        tables.append(contrasts)
    # These classes keep a notebook from setting a name between dollar signs as mathematics.
    lines = ['<div class="tex2jax_ignore mathjax_ignore">']
    lines += [f"<p>{tag('strong', opening.headline(finding))}</p>", *_opening(finding)]
    for source, caption in tables:
        lines += [*table(source), tag("p", caption)]
    lines += [tag("p", f"Note: {note}") for note in finding.remarks]
    return "\n".join([*lines, *folded("What this rests on", _guarantee(finding)), "</div>"])


def _opening(finding: Finding) -> list[str]:
    """All that comes between the headline and the first section."""
    result = finding.result
    lines = [tag("p", line) for line in opening.what_stands(finding)]
    lines += [tag("p", f"Warning: {warning}", "warning") for warning in finding.warnings]
    progress = opening.progress_in_words(result)
    if progress and not (result.decided or result.withheld_arms):
        lines.append(f'<progress value="{result.progress:.3f}" aria-label="evidence"></progress>')
    outlook = [progress, opening.needed(finding), *opening.bookkeeping(finding)]
    lines += [tag("p", line) for line in outlook if line]
    return lines + [tag("p", line, "soft") for line in opening.how_it_was_read(finding)]


def _duels_section(finding: Finding) -> list[str]:
    """The items from the highest rating down; and the pairs that met, if they are few."""
    rates = np.nan_to_num(item_tables.win_rates(finding)[item_tables.duel_order(finding)])
    bars = {"share of duels won": [share_bar(rate) for rate in rates]}
    lines = [tag("h2", "Items"), *table(item_tables.duel_table(finding), bars)]
    lines.append(tag("p", item_tables.duel_caption(finding), "soft"))
    met = np.flatnonzero(finding.result.counts).tolist()
    if 0 < len(met) <= MOST_ROWS_IN_TERMINAL:
        caption = arm_tables.arms_caption(finding, len(met), "the others never met")
        pairs = [*table(arm_tables.arm_table(finding, met)), tag("p", caption, "soft")]
        lines += folded("The pairs", pairs)
    return lines


def _control_section(finding: Finding) -> list[str]:
    shown = finding.first_arms(_MOST_ARMS_SHOWN)
    if (contrasts := arm_tables.control_table(finding, shown)) is None:
        return []
    source, caption = contrasts
    lines = list(table(source))
    if len(shown) > figures.MOST_ROWS:
        lines = folded(f"A table of {len(shown):,} arms", lines)
    title = tag("h2", f"Against {spoken(arm_tables.control_name(finding))}")
    return [title, *figures.against_control(finding), *lines, tag("p", caption, "soft")]


def _arms_section(finding: Finding) -> list[str]:
    """The arms' intervals and their table, which is folded away if it is long."""
    shown = finding.first_arms(_MOST_ARMS_SHOWN)
    lines = list(table(arm_tables.arm_table(finding, shown)))
    title = "Arms"
    if len(shown) > figures.MOST_ROWS:
        lines = folded(f"A table of {len(shown):,} arms", lines)
        if not finding.has_objectives:
            title = f"{figures.MOST_ROWS} of the {len(finding.arms):,} arms"
    caption = arm_tables.arms_caption(finding, len(shown), "JSON gives all")
    plots = figures.intervals(finding) + figures.all_by_rank(finding)
    return [tag("h2", title), *plots, *lines, tag("p", caption, "soft")]


def _actions_section(finding: Finding) -> list[str]:
    """The most pulled actions, if the structure defines any."""
    if (actions := arm_tables.action_table(finding, _MOST_ACTIONS_SHOWN)) is None:
        return []
    source, caption = actions
    return [tag("h2", "Actions"), *table(source), *([tag("p", caption, "soft")] if caption else [])]


def _guarantee(finding: Finding, lead: str | None = None) -> list[str]:
    """The guarantee, or `lead` in its place, and the assumptions."""
    result = finding.result
    listed = "".join(tag("li", sentence) for sentence in small_print.assumptions(result))
    return [tag("p", lead or small_print.guarantee(result)), f"<ul>{listed}</ul>"]


def _small_print(finding: Finding, details: str, lead: str | None = None) -> list[str]:
    remarks = [text for text in (details, *finding.remarks) if text]
    return [
        tag("h2", "What this rests on"),
        *_guarantee(finding, lead),
        *(tag("p", remark, "soft") for remark in remarks),
        tag("p", f"Made by purex, with the stopping rule {finding.result.stopping}.", "soft"),
    ]
