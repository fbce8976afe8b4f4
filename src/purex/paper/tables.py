"""The paper's tables, with the published figure beside ours."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from purex.paper.published import BOUND, OPTIMUM, TABLES
from purex.paper.replay import SHOWN_DELTA, Replay
from purex.report.comparison import fewest, mean_and_error
from purex.report.text_tables import Sheet, count, markdown

_AGREES = 3  # combined standard errors
_KEY = (
    "± is one standard error. z is ours minus the published mean, in combined standard errors. "
    "Except for XY-A, runs stop at the paper's threshold, a heuristic with no guarantee."
)


@dataclass(frozen=True)
class Table:
    number: int
    title: str
    sheet: Sheet
    notes: list[str]
    rows: list[dict[str, Any]]  # for JSON

    @property
    def heading(self) -> str:
        return f"Table {self.number}. {self.title}"


def tables_of(replays: Sequence[Replay]) -> list[Table]:
    tables = [make(replay) for replay in replays for make in (_samples, _allocations)]
    return sorted(tables, key=lambda table: table.number)


def _samples(replay: Replay) -> Table:
    instance, cells, rows = replay.instance, [], list[dict[str, Any]]()
    for label in instance.columns:
        for delta in instance.deltas:
            ours, published = replay.simulations[label, delta], replay.published(label, delta)
            z = replay.distance(label, delta)
            fields = ("runs", "mean_samples", "stderr", "median_samples", "errors", "undecided")
            rows.append(
                {"sampling": label, "delta": delta, "published": published, "z": z}
                | {name: getattr(ours, name) for name in fields}
            )
            compared = [_or_dash(published), "–" if z is None else f"{z:+.1f}"]
            rest = map(count, (ours.median_samples, ours.errors, ours.undecided))
            cells.append([label, f"{delta:g}", mean_and_error(ours), *compared, *rest])
    for delta in instance.deltas:
        least = fewest(replay.bound.characteristic_time, delta)
        published = replay.published(BOUND, delta)
        rows.append({"sampling": BOUND, "delta": delta, "published": published, "samples": least})
        cells.append([BOUND, f"{delta:g}", count(least), _or_dash(published), *[""] * 4])
    header = ["rule", "δ", "mean samples", "published", "z", "median", "errors", "undecided"]
    title = f"{instance.title}: samples, over {replay.first_job.runs:,} runs"
    return Table(instance.tables[0], title, Sheet(header, cells), instance.notes[0], rows)


def _or_dash(published: float | None) -> str:
    return "–" if published is None else count(published)


def _allocations(replay: Replay) -> Table:
    instance = replay.instance
    published = TABLES[instance.tables[1]]
    ours = {each.sampling: 100 * each.allocation for each in replay.shown()}
    ours[OPTIMUM] = 100 * replay.bound.allocation
    cells = [
        [str(arm + 1)]
        + [
            f"{shares[arm]:.2f}" + (f" ({published[label][arm]:.2f})" if label in published else "")
            for label, shares in ours.items()
        ]
        for arm in range(instance.structure.n_arms)
    ]
    rows = [
        {"sampling": label, "percent": shares, "published": published.get(label)}
        for label, shares in ours.items()
    ]
    title = f"{instance.title}: % of samples at δ = {SHOWN_DELTA:g}, ours (published)"
    return Table(instance.tables[1], title, Sheet(["arm", *ours], cells), instance.notes[1], rows)


def summary(tables: Sequence[Table]) -> str:
    """How many means agree with the published ones, and which do not."""
    cells = [(t.number, row) for t in tables for row in t.rows if row.get("z") is not None]
    if not cells:
        return "There is no published mean to compare with."
    sentences = [
        f"{sum(abs(row['z']) <= _AGREES for _, row in cells)} of {len(cells)} published means "
        f"are within {_AGREES} combined standard errors of ours."
    ]
    for word, sign in (("lower", -1), ("higher", 1)):
        apart: dict[str, list[str]] = {}
        for number, row in cells:
            if sign * row["z"] > _AGREES:
                where = f"{row['sampling']} in Table {number}"
                apart.setdefault(where, []).append(f"{row['delta']:g}")
        if apart:
            places = "; ".join(f"{where} at δ = {', '.join(at)}" for where, at in apart.items())
            sentences.append(f"Ours are {word} for {places}.")
    return " ".join(sentences)


def as_text(tables: Sequence[Table]) -> str:
    def wrapped(text: str, first: str = "") -> str:
        return textwrap.fill(text, 100, initial_indent=first, subsequent_indent=" " * len(first))

    blocks = [
        "\n".join([table.heading, table.sheet.text(), *(wrapped(n, "- ") for n in table.notes)])
        for table in tables
    ]
    return "\n\n".join([*blocks, wrapped(_KEY), wrapped(summary(tables))])


def as_markdown(tables: Sequence[Table]) -> str:
    blocks = [f"{summary(tables)}\n", f"{_KEY}\n"]
    for table in tables:
        notes = "".join(f"- {markdown(note)}\n" for note in table.notes)
        blocks += filter(None, [f"### {table.heading}\n", table.sheet.markdown(), notes])
    return "\n".join(blocks)


def as_latex(tables: Sequence[Table]) -> str:
    return "\n".join(f"% {table.heading}\n{table.sheet.latex()}" for table in tables)
