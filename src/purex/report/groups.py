"""The verdicts of a file's many tests. Of each it keeps only what is shown."""

from __future__ import annotations

import sys
from typing import NamedTuple

from purex.report.columns import columns
from purex.report.verdict import Finding, Table, counted, paragraph, small_print


class Line(NamedTuple):
    """One test."""

    group: str
    verdict: str
    description: str
    samples: int
    smallest_delta: float
    progress: float  # the share of the evidence needed
    warnings: tuple[str, ...]


class Verdicts:
    """One line for each test, and the first finding, whose small print is that of them all."""

    def __init__(self, by: str) -> None:
        self.by = by
        self.lines: list[Line] = []
        self.first: Finding | None = None
        self.n_decided = 0
        #: How many tests contradict an assumption, and how many of those are decided.
        self.n_failing = 0
        self.n_decided_failing = 0

    def add(self, group: str, finding: Finding) -> None:
        result = finding.result
        self.first = self.first or finding
        verdict = "decided" if result.decided else "undecided"
        if result.withheld_arms:
            verdict = "withheld"
        elif result.failed_assumptions:
            verdict += ", no guarantee"
        self.n_decided += result.decided
        self.n_failing += bool(result.failed_assumptions)
        self.n_decided_failing += bool(result.decided and result.failed_assumptions)
        share = 1.0 if result.decided else min(result.statistic / max(result.threshold, 1e-9), 1.0)
        self.lines.append(
            Line(
                group,
                sys.intern(verdict),
                sys.intern(finding.description),
                result.samples,
                result.smallest_delta,
                share,
                result.warnings,
            )
        )

    def table(self) -> Table:
        return [self.by, "verdict", "answer, or leading answer", "samples", "smallest delta"], [
            [
                line.group,
                line.verdict,
                line.description,
                f"{line.samples:,}",
                f"{line.smallest_delta:.2g}",
            ]
            for line in self.lines
        ]

    def summary(self) -> str:
        assert self.first is not None
        text = f"{self.n_decided:,} of {counted(len(self.lines), 'test')} decided"
        if self.n_decided_failing:
            text += f", {self.n_decided_failing:,} of them with no guarantee"
        return (
            f"{text}. The guarantee is for each test alone; for all of them at once, use a delta "
            f"of {self.first.result.delta / len(self.lines):.2g}."
        )

    def warnings(self) -> list[str]:
        return [f"Warning, {line.group}: {each}" for line in self.lines for each in line.warnings]

    def guarantee(self) -> str | None:
        """What to say in place of the first test's guarantee, if any test has a failure."""
        assert self.first is not None
        if not self.n_failing:
            return None
        result = self.first.result
        aim = "keeps" if result.guarantee == "proven" else "aims, with no proof, to keep"
        return (
            f"No guarantee for the {counted(self.n_failing, 'test')} in which an assumption "
            f"fails. In any other, the stopping rule {aim} the chance of declaring a wrong answer "
            f"within {result.delta:g}. It assumes:"
        )

    def as_text(self) -> str:
        assert self.first is not None
        blocks = [columns(*self.table(), left=3), paragraph(self.summary())]
        blocks += map(paragraph, self.warnings())
        return "\n\n".join([*blocks, *small_print(self.first, self.guarantee())])
