"""The verdict as one HTML page that needs no other file, and runs no script."""

from __future__ import annotations

import html
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from purex.files.text import printable
from purex.report import verdict
from purex.report.groups import Verdicts
from purex.report.text_tables import Sheet
from purex.report.verdict import Finding

_ROWS = 2000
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
    result, shown = finding.result, verdict.busiest(finding, _ROWS)
    is_sound = result.decided and not result.failed_assumptions
    parts = [_tag("h1", verdict.headline(finding), "decided" if is_sound else "")]
    parts += [_tag("p", f"Warning: {warning}", "warning") for warning in result.warnings]
    parts += [_tag("p", paragraph) for paragraph in verdict.explanation(finding)]
    if finding.items is not None:
        rates = np.nan_to_num(-np.sort(-verdict.win_rates(finding)[1]))
        bars = {"share of duels won": [_bar(rate, 0) for rate in rates]}
        parts += [_tag("h2", "Items"), *_table(Sheet(*verdict.item_table(finding)), bars)]
        parts.append(_tag("p", verdict.WIN_RATES, "soft"))
        shown = [arm for arm in shown if result.counts[arm]]
    plots = _interval_plots(finding, shown) | _sample_plots(finding, shown)
    cut = f"{len(shown):,} of the {len(finding.arms):,} arms are shown, the most sampled. "
    parts += [_tag("h2", "Arms"), *_table(Sheet(*verdict.arm_table(finding, shown)), plots)]
    caption = (cut if len(shown) < len(finding.arms) else "") + verdict.caption(finding)
    parts.append(_tag("p", caption, "soft"))
    return _page(verdict.headline(finding), [*parts, *_small_print(finding)])


def group_page(verdicts: Verdicts) -> Iterator[str]:
    """The lines of the page on many tests."""
    title = f"Verdicts by {verdicts.by}"
    bars = (_bar(share, 0) for share in verdicts.evidence_shares)
    body = itertools.chain(
        [_tag("h1", title), _tag("p", verdicts.summary())],
        (_tag("p", warning, "warning") for warning in verdicts.warnings),
        _table(verdicts.table(), {"share of evidence needed": bars}),
        _small_print(verdicts.first, verdicts.guarantee()),
    )
    return _page(title, body)


def _small_print(finding: Finding, lead: str | None = None) -> list[str]:
    result = finding.result
    listed = "".join(_tag("li", sentence) for sentence in verdict.assumptions(result))
    return [
        _tag("h2", "What this rests on"),
        _tag("p", lead or verdict.guarantee(result)),
        f"<ul>{listed}</ul>",
        *(_tag("p", note, "soft") for note in finding.notes),
        _tag("p", f"Made by purex, with the stopping rule {result.stopping}.", "soft"),
    ]


def _interval_plots(finding: Finding, shown: list[int]) -> dict[str, list[str]]:
    result = finding.result
    values = np.column_stack([result.intervals, result.means])[shown]
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    plots = []
    for start, end, mean in 100 * np.clip((values - low) / (high - low or 1.0), 0, 1):
        dot = "" if math.isnan(mean) else f'<circle cx="{mean:.2f}%" cy="8" r="4"/>'
        plots.append(f'<line x1="{start:.2f}%" x2="{end:.2f}%" y1="8" y2="8"/>{dot}')
    number = verdict.number_format(result)
    return {f"from {number(low)} to {number(high)}" if len(finite) else "interval": plots}


def _sample_plots(finding: Finding, shown: list[int]) -> dict[str, list[str]]:
    counts, more = finding.result.counts, finding.more
    if more is None or not math.isfinite(more.sum()):
        more = np.zeros(len(counts))
    longest = (counts + more).max() or 1.0
    bars = [_bar(counts[arm] / longest, more[arm] / longest) for arm in shown]
    return {"samples taken, and needed" if more.any() else "samples taken": bars}


def _bar(solid: float, faint: float) -> str:
    return (
        f'<rect y="2" height="12" width="{100 * solid:.2f}%"/>'
        f'<rect class="more" y="2" height="12" x="{100 * solid:.2f}%" width="{100 * faint:.2f}%"/>'
    )


def _table(table: Sheet, plots: Mapping[str, Iterable[str]]) -> Iterator[str]:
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


def _tag(name: str, text: str, kind: str = "") -> str:
    """The only way that text enters the page."""
    attribute = f' class="{kind}"' if kind else ""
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
