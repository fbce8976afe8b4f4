"""A verdict for a terminal."""

from __future__ import annotations

import math

from purex.engine.result import Result
from purex.printing import printable
from purex.report.columns import MOST_ROWS_IN_TERMINAL
from purex.report.verdict import arm_tables, item_tables, opening
from purex.report.verdict.finding import Finding
from purex.report.verdict.small_print import assumptions, details, guarantee
from purex.report.wording import paragraph

# A terminal shows this many of the most pulled actions.
_MOST_ACTIONS_IN_TERMINAL = 10

# The bar of progress is this many characters long.
_BAR_LENGTH = 20


def as_text(finding: Finding) -> str:
    """The whole verdict, for a terminal."""
    result = finding.result
    first = [printable(opening.headline(finding)), *map(paragraph, opening.what_stands(finding))]
    blocks = ["\n".join(first)]
    blocks += [paragraph(f"Warning: {warning}") for warning in finding.warnings]
    outlook = [_progress(result), opening.needed(finding), *opening.bookkeeping(finding)]
    for lines in (outlook, opening.how_it_was_read(finding)):
        blocks.append("\n".join(paragraph(line) for line in lines if line))
    blocks += _tables(finding)
    blocks += [paragraph(details(result)), *closing(finding)]
    return "\n\n".join(block for block in blocks if block)


def _progress(result: Result) -> str:
    """The progress in words, after a bar while there is no verdict."""
    words = opening.progress_in_words(result)
    if not words or result.decided or result.withheld_arms:
        return words
    filled = min(math.floor(_BAR_LENGTH * result.progress), _BAR_LENGTH - 1)
    return f"[{'#' * filled:.<{_BAR_LENGTH}}] {words}"


def _tables(finding: Finding) -> list[str]:
    """Each table, followed by its caption."""
    shown = finding.first_arms(MOST_ROWS_IN_TERMINAL)
    tables = []
    if finding.has_duels:
        tables.append((item_tables.duel_table(finding), item_tables.duel_caption(finding)))
    if finding.has_objectives:
        tables.append((item_tables.objective_table(finding, MOST_ROWS_IN_TERMINAL), ""))
    if actions := arm_tables.action_table(finding, _MOST_ACTIONS_IN_TERMINAL):
        tables.append(actions)
    # Where duels have too many pairs to list, the table of items says more than some of them.
    if not finding.has_duels or len(shown) == len(finding.arms):
        caption = arm_tables.arms_caption(finding, len(shown), "--json gives all")
        tables.append((arm_tables.arm_table(finding, shown), caption))
    if contrasts := arm_tables.control_table(finding, shown):
        tables.append(contrasts)
    return [block for table, caption in tables for block in (table.text(), paragraph(caption))]


def closing(finding: Finding, lead: str | None = None) -> list[str]:
    """The guarantee, or `lead` in its place; then the assumptions and the notes."""
    listed = (paragraph(sentence, "  - ") for sentence in assumptions(finding.result))
    blocks = ["\n".join([paragraph(lead or guarantee(finding.result)), *listed])]
    notes = "\n".join(paragraph(note, "Note: ") for note in finding.remarks)
    return [*blocks, notes] if notes else blocks
