"""The verdicts of a file's many tests. What is shown of each waits on disk."""

from __future__ import annotations

from collections.abc import Iterator

from purex.engine.result import Result
from purex.report.spool import Spool
from purex.report.text_tables import TextTable
from purex.report.verdict import Finding
from purex.report.verdict.text import closing
from purex.report.wording import counted, paragraph, rounded_up


class Verdicts:
    """A row for each test, and the first finding, whose small print is shown."""

    def __init__(self, by: str) -> None:
        #: The name of the column that tells the tests apart.
        self.by = by
        #: For each test, its evidence as a share of what it needs.
        self.evidence_shares = Spool[float]()
        self.warnings = Spool[str]()
        self._rows = Spool[list[str]]()
        self._first: Finding | None = None
        self._n_decided = 0
        # These count the tests that contradict an assumption, and those of them that are decided.
        self._n_failing = 0
        self._n_decided_failing = 0
        self._n_unlike_first = 0

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def first(self) -> Finding:
        """The finding of the first test."""
        assert self._first is not None
        return self._first

    def add(self, test: str, finding: Finding) -> None:
        """Take in the finding of the test with this name."""
        result = finding.result
        self._first = self._first or finding
        first = self._first.result
        is_alike = (result.assumptions, result.notes) == (first.assumptions, first.notes)
        self._n_unlike_first += not is_alike
        self._n_decided += result.decided
        self._n_failing += bool(result.failed_assumptions)
        self._n_decided_failing += bool(result.decided and result.failed_assumptions)
        figures = [f"{result.samples:,}", f"{rounded_up(result.smallest_delta, 2):g}"]
        self._rows.append([test, _short_verdict(result), finding.answer_in_words, *figures])
        self.evidence_shares.append(result.progress)
        for warning in result.warnings:
            self.warnings.append(f"Warning, {test}: {warning}")

    def table(self) -> TextTable:
        """A row for each test."""
        header = [self.by, "verdict", "answer, or leading answer", "samples", "smallest delta"]
        return TextTable(header, self._rows, left=3)

    def summary(self) -> str:
        """How many tests are decided, and the δ at which a union bound covers them all."""
        text = f"{self._n_decided:,} of {counted(len(self), 'test')} decided"
        if self._n_decided_failing:
            text += f", {self._n_decided_failing:,} of them with no guarantee"
        for_all = -rounded_up(-self.first.result.delta / len(self), 2)
        return (
            f"{text}. The guarantee is for each test alone; for all of them at once, use a delta "
            f"of {for_all:g}."
        )

    def guarantee(self) -> str | None:
        """What to say in place of the first test's guarantee, if an assumption fails in any."""
        if not self._n_failing:
            return None
        result = self.first.result
        aim = "keeps" if result.guarantee == "proven" else "aims, with no proof, to keep"
        return (
            f"No guarantee for the {counted(self._n_failing, 'test')} in which an assumption "
            f"fails. In any other, the stopping rule {aim} the chance of declaring a wrong answer "
            f"within {result.delta:g}. It assumes:"
        )

    def caveat(self) -> str:
        """A sentence if the first test's small print does not speak for every test."""
        if not self._n_unlike_first:
            return ""
        return (
            f"The assumptions and notes are the first test's. Those of {self._n_unlike_first:,} "
            "more differ, and --json gives each test's own."
        )

    def text_lines(self) -> Iterator[str]:
        """The text for a terminal, a line or a paragraph at a time."""
        yield from self.table().text_lines()
        yield f"\n{paragraph(self.summary())}"
        for warning in self.warnings:
            yield f"\n{paragraph(warning)}"
        for line in self.first.hints:
            yield f"\n{paragraph(line)}"
        for block in closing(self.first, self.guarantee()):
            yield f"\n{block}"
        if caveat := self.caveat():
            yield f"\n{paragraph(caveat)}"


def _short_verdict(result: Result) -> str:
    if result.withheld_arms:
        return "withheld"
    verdict = "decided" if result.decided else "tied" if result.tied else "undecided"
    return f"{verdict}, no guarantee" if result.failed_assumptions else verdict
