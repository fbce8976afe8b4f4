"""The parts of an HTML page that needs no other file, and runs no script."""

from __future__ import annotations

import html
import itertools
from collections.abc import Iterable, Iterator, Mapping

from purex.printing import printable
from purex.report.text_tables import TextTable

# A cell of words may wrap if it has more characters than this.
_LONGEST_UNWRAPPED = 18

_STYLE = """
:root { color-scheme: light dark; --ink: #1c2430; --soft: #5b6675; --line: #d9dee5; --paper: #fff;
  --mark: #1f66b3; --good: #1a7f4b; --warn: #a85b00; --out: #98a2b0 }
@media (prefers-color-scheme: dark) { :root { --ink: #e6e9ee; --soft: #a3adba; --line: #39414d;
  --paper: #161a20; --mark: #6cb0f5; --good: #57c98c; --warn: #f0a94b; --out: #6d7887 } }
body { font: 16px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem; line-height: 1.3; border-left: 6px solid var(--warn); padding-left: .75rem }
h1.decided { border-color: var(--good) }
h2 { font-size: 1.1rem; margin: 2.25rem 0 .5rem }
p { margin: .6rem 0 }
summary { cursor: pointer; margin: .75rem 0; color: var(--mark) }
progress { width: 100%; max-width: 30rem; height: 1.2rem; margin-top: .75rem;
  accent-color: var(--mark) }
.warning { border: 1px solid var(--warn); border-radius: 4px; padding: .5rem .75rem }
.soft { color: var(--soft); font-size: .9rem }
.scroll { overflow-x: auto; margin-top: 1rem }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .6rem; border-bottom: 1px solid var(--line); text-align: right;
  white-space: nowrap }
th { color: var(--soft); font-weight: 600; font-size: .9rem }
.text { text-align: left; unicode-bidi: isolate }
.long { white-space: normal; min-width: 10rem }
.plot { width: 20%; min-width: 7rem; text-align: center; white-space: normal }
figure { margin: .5rem 0 }
svg { display: block; width: 100%; overflow: visible; color: var(--mark); fill: currentColor }
td svg { height: 16px }
svg text { font-size: 12px; fill: var(--soft) }
.mark { color: var(--mark) }
.lead { color: var(--good) }
.out { color: var(--out) }
.bar { stroke: currentColor; stroke-width: 2.5 }
.grid { stroke: var(--line) }
.zero { stroke: var(--ink); stroke-dasharray: 3 3 }
.curve { fill: none; stroke: currentColor; stroke-width: 2; vector-effect: non-scaling-stroke }
.faint { opacity: .3 }
.rows { display: grid; grid-template-columns: fit-content(40%) 1fr; column-gap: 1.75rem;
  padding-right: 1.5rem }
.rows span { font-size: .85rem; line-height: 1.15; padding: 3px 0; align-self: center;
  unicode-bidi: isolate }
.row { position: relative; min-height: 24px }
.row svg { position: absolute; height: 100% }
.rows span.lead { font-weight: 600 }
.rows span.out { color: var(--soft) }
.frame { padding: .5rem 1.5rem 2.9rem 3.75rem }
.legend { display: flex; flex-wrap: wrap; gap: 0 1.25rem; font-size: .9rem }
.legend span { unicode-bidi: isolate }
.legend i { display: inline-block; width: .8em; height: .8em; margin-right: .4em;
  background: currentColor }
.c0 { color: #009e73 } .c1 { color: #0072b2 } .c2 { color: #e69f00 } .c3 { color: #cc79a7 }
.c4 { color: #56b4e9 } .c5 { color: #d55e00 }
@media (max-width: 40rem) {
  body { margin: 1rem auto } h1 { font-size: 1.2rem } table, th { font-size: .8rem }
  th, td { padding: .25rem .3rem } .row { min-height: 16px }
  .rows { display: block; padding: 0 1.25rem } .rows span { display: block; margin: 0 -1.25rem }
  .minor { display: none } }
"""


def escaped(text: str) -> str:
    """The text, with nothing left in it that is markup. All text enters a page through this."""
    return html.escape(printable(text))


def tag(name: str, text: str, css_class: str = "") -> str:
    """An element that holds this text."""
    attribute = f' class="{css_class}"' if css_class else ""
    return f"<{name}{attribute}>{escaped(text)}</{name}>"


def table(source: TextTable, plots: Mapping[str, Iterable[str]] | None = None) -> Iterator[str]:
    """The lines of a table. Each plot, under its title, is a column with a drawing in each row."""
    plots = plots or {}

    def cells(name: str, texts: Iterable[str]) -> str:
        return "".join(tag(name, text, style(place, text)) for place, text in enumerate(texts))

    def style(place: int, text: str) -> str:
        if place >= source.left:
            return ""
        return "text long" if len(text) > _LONGEST_UNWRAPPED else "text"

    yield '<div class="scroll"><table>'
    titles = "".join(tag("th", title, "plot") for title in plots)
    yield f"<tr>{cells('th', source.header)}{titles}</tr>"
    for row, *drawings in zip(source.rows, *plots.values(), strict=True):
        drawn = "".join(f'<td><svg aria-hidden="true">{each}</svg></td>' for each in drawings)
        yield f"<tr>{cells('td', row)}{drawn}</tr>"
    yield "</table></div>"


def folded(summary: str, lines: Iterable[str]) -> list[str]:
    """These lines, hidden until the summary is clicked."""
    return [f"<details>{tag('summary', summary)}", *lines, "</details>"]


def page(title: str, body: Iterable[str]) -> Iterator[str]:
    """The lines of a whole document. Its policy forbids scripts, and loading anything."""
    head = [
        "<!doctype html>",
        '<html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        '<meta http-equiv="Content-Security-Policy" '
        "content=\"default-src 'none'; style-src 'unsafe-inline'\">",
        tag("title", title),
        f"<style>{_STYLE}</style></head><body>",
    ]
    return itertools.chain(head, body, ["</body></html>"])
