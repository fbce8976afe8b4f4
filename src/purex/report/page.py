"""The verdict as one HTML page that needs no other file, and runs no script."""

from __future__ import annotations

import html
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from purex.printing import printable
from purex.report import verdict
from purex.report.columns import largest_rows
from purex.report.groups import Verdicts
from purex.report.text_tables import TextTable
from purex.report.verdict import Finding

# The table of arms is cut to this many rows, so that a browser opens the page at once.
_MOST_ARMS_SHOWN = 2000
# The table of actions comes before it, and is cut to this many.
_MOST_ACTIONS_SHOWN = 50

_STYLE = """
:root { color-scheme: light dark; --ink: #1c2430; --soft: #5b6675; --line: #d9dee5; --paper: #fff;
  --mark: #1f66b3; --good: #1a7f4b; --warn: #a85b00 }
@media (prefers-color-scheme: dark) { :root { --ink: #e6e9ee; --soft: #a3adba; --line: #39414d;
  --paper: #161a20; --mark: #6cb0f5; --good: #57c98c; --warn: #f0a94b } }
body { font: 16px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem; border-left: 6px solid var(--warn); padding-left: .75rem }
h1.decided { border-color: var(--good) }
h2 { font-size: 1.1rem; margin-top: 2rem }
.warning { border: 1px solid var(--warn); border-radius: 4px; padding: .5rem .75rem }
.soft { color: var(--soft); font-size: .9rem }
.scroll { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; border-bottom: 1px solid var(--line); text-align: right;
  white-space: nowrap }
th { color: var(--soft); font-weight: 600; font-size: .9rem }
.text { text-align: left; white-space: normal; min-width: 6rem; unicode-bidi: isolate }
.text:first-child { min-width: 14rem }
.plot { width: 20%; min-width: 7rem; text-align: center; white-space: normal }
svg { display: block; width: 100%; height: 16px; overflow: visible; fill: var(--mark) }
svg line { stroke: var(--mark); stroke-width: 2 }
svg .more { opacity: .3 }
"""


def verdict_page(finding: Finding) -> Iterator[str]:
    """The lines of the page on one test."""
    result = finding.result
    headline = verdict.headline(finding)
    is_sound = result.decided and not result.failed_assumptions
    body = [_tag("h1", headline, "decided" if is_sound else "")]
    body += [_tag("p", f"Warning: {warning}", "warning") for warning in result.warnings]
    body += [_tag("p", paragraph) for paragraph in verdict.explanation(finding)]
    if finding.has_duels:
        body += _items_section(finding)
    body += _actions_section(finding)
    body += _arms_section(finding)
    body += _small_print(finding)
    return _page(headline, body)


def group_page(verdicts: Verdicts) -> Iterator[str]:
    """The lines of the page on many tests."""
    title = f"Verdicts by {verdicts.by}"
    bars = (_bar(share) for share in verdicts.evidence_shares)
    body = itertools.chain(
        [_tag("h1", title), _tag("p", verdicts.summary())],
        (_tag("p", warning, "warning") for warning in verdicts.warnings),
        _table(verdicts.table(), {"share of evidence needed": bars}),
        _small_print(verdicts.first, verdicts.guarantee()),
    )
    return _page(title, body)


def _items_section(finding: Finding) -> list[str]:
    """The items of the duels, from the highest win rate down."""
    descending_rates = np.nan_to_num(-np.sort(-verdict.win_rates(finding)))
    bars = {"share of duels won": [_bar(rate) for rate in descending_rates]}
    return [
        _tag("h2", "Items"),
        *_table(verdict.item_table(finding), bars),
        _tag("p", verdict.WIN_RATES_CAPTION, "soft"),
    ]


def _actions_section(finding: Finding) -> list[str]:
    """The most pulled actions, if the structure defines any."""
    if (actions := verdict.action_table(finding, _MOST_ACTIONS_SHOWN)) is None:
        return []
    table, caption = actions
    small_print = [_tag("p", caption, "soft")] if caption else []
    return [_tag("h2", "Actions"), *_table(table, {}), *small_print]


def _arms_section(finding: Finding) -> list[str]:
    """The most sampled arms. Of duels, it leaves out the pairs that never met."""
    counts = finding.result.counts
    shown = largest_rows(counts, _MOST_ARMS_SHOWN)
    if finding.has_duels:
        shown = [arm for arm in shown if counts[arm]]
    plots = _interval_plot(finding, shown) | _sample_plot(finding, shown)
    caption = verdict.intervals_caption(finding)
    if len(shown) < len(finding.arms):
        cut = f"{len(shown):,} of the {len(finding.arms):,} arms are shown, the most sampled."
        caption = f"{cut} {caption}"
    return [
        _tag("h2", "Arms"),
        *_table(verdict.arm_table(finding, shown), plots),
        _tag("p", caption, "soft"),
    ]


def _small_print(finding: Finding, lead: str | None = None) -> list[str]:
    """The guarantee, or `lead` in its place; then the assumptions and the notes."""
    result = finding.result
    listed = "".join(_tag("li", sentence) for sentence in verdict.assumptions(result))
    return [
        _tag("h2", "What this rests on"),
        _tag("p", lead or verdict.guarantee(result)),
        f"<ul>{listed}</ul>",
        *(_tag("p", note, "soft") for note in finding.notes),
        _tag("p", f"Made by purex, with the stopping rule {result.stopping}.", "soft"),
    ]


def _interval_plot(finding: Finding, shown: list[int]) -> dict[str, list[str]]:
    """Under a title that gives their common axis, each arm's interval with a dot at its mean."""
    result = finding.result
    values = np.column_stack([result.intervals, result.means])[shown]
    finite = values[np.isfinite(values)]
    low = finite.min() if len(finite) else 0.0
    high = finite.max() if len(finite) else 0.0
    # An infinite end of an interval is drawn at the end of the axis.
    percentages = 100 * np.clip((values - low) / (high - low or 1.0), 0, 1)
    drawings = []
    for start, end, mean in percentages:
        dot = "" if math.isnan(mean) else f'<circle cx="{mean:.2f}%" cy="8" r="4"/>'
        drawings.append(f'<line x1="{start:.2f}%" x2="{end:.2f}%" y1="8" y2="8"/>{dot}')
    number = verdict.number_format(result)
    title = f"from {number(low)} to {number(high)}" if len(finite) else "interval"
    return {title: drawings}


def _sample_plot(finding: Finding, shown: list[int]) -> dict[str, list[str]]:
    """Under its title, a bar of each arm's samples, continued faintly by those still needed."""
    counts = finding.result.counts
    more = finding.more
    if more is None or not math.isfinite(more.sum()):
        more = np.zeros(len(counts))
    longest = (counts + more).max() or 1.0
    bars = [_bar(counts[arm] / longest, more[arm] / longest) for arm in shown]
    title = f"{finding.counted_by_arm} taken"
    return {f"{title}, and needed" if more.any() else title: bars}


def _bar(solid: float, faint: float = 0.0) -> str:
    """A solid bar and then a faint one. Their lengths are shares of the cell's width."""
    return (
        f'<rect y="2" height="12" width="{100 * solid:.2f}%"/>'
        f'<rect class="more" y="2" height="12" x="{100 * solid:.2f}%" width="{100 * faint:.2f}%"/>'
    )


def _table(table: TextTable, plots: Mapping[str, Iterable[str]]) -> Iterator[str]:
    """The lines of a table. Each plot, under its title, is a column with a drawing in each row."""

    def cells(tag: str, texts: Iterable[str]) -> str:
        return "".join(
            _tag(tag, text, "text" if place < table.left else "")
            for place, text in enumerate(texts)
        )

    yield '<div class="scroll"><table>'
    titles = "".join(_tag("th", title, "plot") for title in plots)
    yield f"<tr>{cells('th', table.header)}{titles}</tr>"
    for row, *drawings in zip(table.rows, *plots.values(), strict=True):
        drawn = "".join(f'<td><svg aria-hidden="true">{each}</svg></td>' for each in drawings)
        yield f"<tr>{cells('td', row)}{drawn}</tr>"
    yield "</table></div>"


def _tag(name: str, text: str, css_class: str = "") -> str:
    """An element that holds this text, escaped. It is the only way that text enters the page."""
    attribute = f' class="{css_class}"' if css_class else ""
    return f"<{name}{attribute}>{html.escape(printable(text))}</{name}>"


def _page(title: str, body: Iterable[str]) -> Iterator[str]:
    """The lines of a whole document. Its policy forbids scripts, and loading anything."""
    head = [
        "<!doctype html>",
        '<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">",
        _tag("title", title),
        f"<style>{_STYLE}</style></head><body>",
    ]
    return itertools.chain(head, body, ["</body></html>"])
