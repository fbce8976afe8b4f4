"""The paper's tables, with the published figure beside ours."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from purex.bound import fewest_samples
from purex.paper.published import BOUND, OPTIMUM, TABLES
from purex.paper.replay import SHOWN_DELTA, Replay
from purex.report.comparison import mean_and_error
from purex.report.text_tables import TextTable, escape_markdown
from purex.report.wording import LINE_WIDTH, UNKNOWN, format_count

# A published mean agrees with ours if it is within this many combined standard errors.
_AGREEMENT_Z = 3

# These attributes of a simulation go into its row of JSON.
_FIELDS = ("runs", "mean_samples", "stderr", "median_samples", "errors", "undecided")

_LEGEND = (
    "± is one standard error. z is ours minus the published mean, in combined standard errors. "
    "Except for XY-A, runs stop at the paper's threshold, a heuristic with no guarantee."
)


@dataclass(frozen=True)
class PaperTable:
    """Our version of one table of the paper."""

    number: int
    title: str
    body: TextTable
    notes: list[str]
    #: The same figures, unrounded, for JSON.
    rows: list[dict[str, Any]]

    @property
    def heading(self) -> str:
        return f"Table {self.number}. {self.title}"


def tables_of(replays: Sequence[Replay]) -> list[PaperTable]:
    """The two tables of each instance, in the paper's order."""
    tables = [make(replay) for replay in replays for make in (_samples, _allocations)]
    return sorted(tables, key=lambda table: table.number)


def _samples(replay: Replay) -> PaperTable:
    """The mean number of samples of each method at each δ, and then the lower bound."""
    instance = replay.instance
    header = ["rule", "δ", "mean samples", "published", "z", "median", "errors", "undecided"]
    entries = [
        _method_row(replay, label, delta) for label in instance.methods for delta in instance.deltas
    ]
    entries += [_bound_row(replay, delta) for delta in instance.deltas]
    return PaperTable(
        number=instance.samples_table.number,
        title=f"{instance.title}: samples, over {replay.fws_job.runs:,} runs",
        body=TextTable(header, [cells for cells, _ in entries]),
        notes=instance.samples_table.notes,
        rows=[row for _, row in entries],
    )


def _method_row(replay: Replay, label: str, delta: float) -> tuple[list[str], dict[str, Any]]:
    """One method at one δ, as cells of text and as a row of JSON."""
    ours = replay.simulations[label, delta]
    published = replay.published(label, delta)
    z = replay.distance(label, delta)
    cells = [
        label,
        f"{delta:g}",
        mean_and_error(ours),
        format_count(published),
        UNKNOWN if z is None else f"{z:+.1f}",
        format_count(ours.median_samples),
        format_count(ours.errors),
        format_count(ours.undecided),
    ]
    row = {"sampling": label, "delta": delta, "published": published, "z": z}
    return cells, row | {name: getattr(ours, name) for name in _FIELDS}


def _bound_row(replay: Replay, delta: float) -> tuple[list[str], dict[str, Any]]:
    """The lower bound at one δ, as cells of text and as a row of JSON."""
    ours = fewest_samples(replay.bound.characteristic_time, delta)
    published = replay.published(BOUND, delta)
    cells = [BOUND, f"{delta:g}", format_count(ours), format_count(published), "", "", "", ""]
    return cells, {"sampling": BOUND, "delta": delta, "published": published, "samples": ours}


def _allocations(replay: Replay) -> PaperTable:
    """Each arm's share of the samples under each method, and its optimal share."""
    instance = replay.instance
    published = TABLES[instance.allocations_table.number]
    ours = {each.sampling: 100 * each.allocation for each in replay.shown()}
    ours[OPTIMUM] = 100 * replay.bound.allocation

    def cell(label: str, arm: int) -> str:
        beside = f" ({published[label][arm]:.2f})" if label in published else ""
        return f"{ours[label][arm]:.2f}{beside}"

    # The paper numbers its arms from 1.
    cells = [
        [str(arm + 1), *(cell(label, arm) for label in ours)]
        for arm in range(instance.structure.n_arms)
    ]
    return PaperTable(
        number=instance.allocations_table.number,
        title=f"{instance.title}: % of samples at δ = {SHOWN_DELTA:g}, ours (published)",
        body=TextTable(["arm", *ours], cells),
        notes=instance.allocations_table.notes,
        rows=[
            {"sampling": label, "percent": shares, "published": published.get(label)}
            for label, shares in ours.items()
        ],
    )


def summary(tables: Sequence[PaperTable]) -> str:
    """How many means agree with the published ones, and which do not."""
    compared = [
        (table.number, row) for table in tables for row in table.rows if row.get("z") is not None
    ]
    if not compared:
        return "There is no published mean to compare with."
    n_agreeing = sum(abs(row["z"]) <= _AGREEMENT_Z for _, row in compared)
    sentences = [
        f"{n_agreeing} of {len(compared)} published means are within {_AGREEMENT_Z} combined "
        "standard errors of ours."
    ]
    if lower := [(number, row) for number, row in compared if row["z"] < -_AGREEMENT_Z]:
        sentences.append(f"Ours are lower for {_places(lower)}.")
    if higher := [(number, row) for number, row in compared if row["z"] > _AGREEMENT_Z]:
        sentences.append(f"Ours are higher for {_places(higher)}.")
    return " ".join(sentences)


def _places(rows: Sequence[tuple[int, dict[str, Any]]]) -> str:
    """Where these rows are, given their tables' numbers, as in "RR in Table 4 at δ = 0.1, 0.01"."""
    deltas: dict[str, list[str]] = {}
    for number, row in rows:
        deltas.setdefault(f"{row['sampling']} in Table {number}", []).append(f"{row['delta']:g}")
    return "; ".join(f"{where} at δ = {', '.join(values)}" for where, values in deltas.items())


def as_text(tables: Sequence[PaperTable]) -> str:
    """The tables with their notes, and then the summary, for a terminal."""

    def wrapped(text: str, lead: str = "") -> str:
        indent = " " * len(lead)
        return textwrap.fill(text, LINE_WIDTH, initial_indent=lead, subsequent_indent=indent)

    blocks = []
    for table in tables:
        notes = [wrapped(note, "- ") for note in table.notes]
        blocks.append("\n".join([table.heading, table.body.text(), *notes]))
    return "\n\n".join([*blocks, wrapped(_LEGEND), wrapped(summary(tables))])


def as_markdown(tables: Sequence[PaperTable]) -> str:
    """The summary, and then the tables with their notes."""
    blocks = [f"{summary(tables)}\n", f"{_LEGEND}\n"]
    for table in tables:
        notes = "".join(f"- {escape_markdown(note)}\n" for note in table.notes)
        blocks += filter(None, [f"### {table.heading}\n", table.body.markdown(), notes])
    return "\n".join(blocks)


def as_latex(tables: Sequence[PaperTable]) -> str:
    """The tables alone, each under its heading as a comment."""
    return "\n".join(f"% {table.heading}\n{table.body.latex()}" for table in tables)
