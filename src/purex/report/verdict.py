"""The verdict for a terminal or as JSON, and the small print that a page shares with them."""

from __future__ import annotations

import math
from typing import Any

from purex.engine.result import Contrast, Result
from purex.printing import printable
from purex.report import arm_tables, item_tables, opening
from purex.report.columns import MOST_ROWS_IN_TERMINAL
from purex.report.finding import Finding, in_words
from purex.report.json import fields_of
from purex.report.opening import advice_on_ties, headline, standing
from purex.report.wording import amount, counted, paragraph

__all__ = ["Finding", "advice_on_ties", "as_text", "fields", "headline", "in_words", "standing"]

# A terminal shows this many of the most pulled actions.
_MOST_ACTIONS_IN_TERMINAL = 10

# The bar of progress is this many characters long.
_BAR_LENGTH = 20

# A smallest delta from here up is no better than a guess between two answers, and is not quoted.
_DELTA_OF_A_GUESS = 0.5

# The statistic and its threshold get the fewest of these decimals that tell them apart.
_EVIDENCE_DECIMALS = range(2, 12)

# These fields of a result are for purex's own use, or are given under another name.
_NOT_IN_JSON = ("history", "basis", "item_names")


def fields(finding: Finding) -> dict[str, Any]:
    """The JSON form."""
    result, more = finding.result, finding.more
    data = {name: value for name, value in fields_of(result).items() if name not in _NOT_IN_JSON}
    notes = finding.all_notes
    data |= {"arms": finding.arms, "description": finding.answer_in_words, "notes": notes}
    data |= {"more_samples": None if more is None else more.sum(), "more_counts": more}
    data |= {"contenders": result.contenders, "smallest_epsilon": result.smallest_epsilon}
    data |= {"progress": result.progress, "warnings": finding.warnings}
    if result.n_periods and result.basis is not None:
        data["more_periods"] = result.basis.more_periods
    if result.control is None:
        del data["control"], data["differences"], data["lifts"]
    else:
        data["differences"] = [_named(finding, each) for each in result.differences or ()]
        data["lifts"] = [_named(finding, each) for each in result.lifts or ()]
    if finding.items is not None:
        data["items"] = finding.items
    if finding.has_duels:
        data["win_rates"] = item_tables.win_rates(finding)
        data["ratings"] = result.ratings
        data["elo"] = None if result.ratings is None else result.ratings.elo()
    return data


def _named(finding: Finding, contrast: Contrast) -> dict[str, Any]:
    return contrast._asdict() | {"name": finding.arms[contrast.arm]}


def as_text(finding: Finding) -> str:
    """The whole verdict, for a terminal."""
    result = finding.result
    first = [printable(headline(finding)), *map(paragraph, opening.what_stands(finding))]
    blocks = ["\n".join(first)]
    blocks += [paragraph(f"Warning: {warning}") for warning in finding.warnings]
    outlook = [_progress(result), opening.needed(finding), *bookkeeping(finding)]
    for lines in (outlook, opening.how_it_was_read(finding)):
        blocks.append("\n".join(paragraph(line) for line in lines if line))
    blocks += _tables(finding)
    blocks += [paragraph(details(result)), *small_print(finding)]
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


def bookkeeping(finding: Finding) -> list[str]:
    """Paragraphs on what the samples cost, and on the tickets."""
    return [text for text in (_spent(finding), _tickets(finding)) if text]


def details(result: Result) -> str:
    """The statistic and its threshold, and which δ the claims about the race rest on."""
    sentences = [_evidence(result)]
    race = result._race
    has_claims = result.samples_used and not (result.tied or result.failed_assumptions)
    if race is not None and race.has_bounds and has_claims:
        own = f"a chance of error of its own, at most {result.delta:g}"
        if not race.verdict_rules_out:
            sentences.append(f"What is said of the race has {own}.")
        elif not result.decided and race.shares_delta:
            sentences.append("The guarantee also covers what is ruled out, and the most lost.")
        elif not result.decided:
            sentences.append(
                f"The guarantee also covers what is ruled out. The most lost has {own}."
            )
    return " ".join(sentence for sentence in sentences if sentence)


def guarantee(result: Result) -> str:
    """What is promised of the error rate, as a sentence that leads into the assumptions."""
    if result.failed_assumptions:
        return (
            f"No guarantee: the stopping rule's error rate of {result.delta:g} rests on these "
            "assumptions, and the rewards contradict them:"
        )
    if result.guarantee == "proven":
        return (
            f"Guarantee (proven): the chance of declaring a wrong answer is at most "
            f"{result.delta:g}, however often you look. It assumes:"
        )
    return (
        f"Guarantee (heuristic): the stopping rule {result.stopping!r} aims at an error rate of "
        f"{result.delta:g}, but has no proof and can exceed it. It assumes:"
    )


def assumptions(result: Result) -> list[str]:
    """What the guarantee rests on, a sentence each."""
    sentences = list(result.assumptions)
    if result.failed:
        sentences.append("A ticket fails regardless of what its reward would have been.")
    return sentences


def small_print(finding: Finding, lead: str | None = None) -> list[str]:
    """The guarantee, or `lead` in its place; then the assumptions and the notes."""
    listed = (paragraph(sentence, "  - ") for sentence in assumptions(finding.result))
    blocks = ["\n".join([paragraph(lead or guarantee(finding.result)), *listed])]
    notes = "\n".join(paragraph(note, "Note: ") for note in finding.remarks)
    return [*blocks, notes] if notes else blocks


def _evidence(result: Result) -> str:
    """How the statistic stands to its threshold, or why they are not compared."""
    if not result.samples_used or result.withheld_arms or result.tied:
        return ""
    after = f"After {counted(result.samples_used, 'sample')}"
    if result.decided and result.statistic == math.inf:
        return f"{after}, the structure leaves no other answer possible."
    # No piece passes without some evidence against it, so a negative threshold acts as zero.
    threshold = max(result.threshold, 0.0)
    if not math.isfinite(threshold):
        return f"{after}, some arms have too few rewards for the evidence to be weighed."

    decimals = _decimals_to_tell_apart(result.statistic, threshold)
    evidence = f"the evidence against the closest other answer is {result.statistic:.{decimals}f}"
    if result.decided:
        return f"{after}, {evidence}, past the {threshold:.{decimals}f} needed."
    text = f"{after}, {evidence}, and must pass {threshold:.{decimals}f}."
    if result.smallest_delta < _DELTA_OF_A_GUESS:
        text += f" That would be enough only for a delta of {result.smallest_delta:.3g}."
    return text


def _decimals_to_tell_apart(first: float, second: float) -> int:
    for decimals in _EVIDENCE_DECIMALS:
        if round(first, decimals) != round(second, decimals):
            return decimals
    return _EVIDENCE_DECIMALS[0]


def _spent(finding: Finding) -> str:
    """What the samples were and what they cost, unless each is one reward at the cost of one."""
    result = finding.result
    sentences = []
    if (n_rewards := int(result.counts.sum())) != result.samples:
        sentences.append(f"A sample is one pull. In all there are {counted(n_rewards, 'reward')}.")
    n_pulls = result.cost if result.pulls is None else result.pulls.sum()
    if math.isfinite(result.cost) and (finding.has_costs or result.cost != n_pulls):
        sentences.append(f"The pulls have cost {amount(result.cost)}.")
    return " ".join(sentences)


def _tickets(finding: Finding) -> str:
    """The open and failed tickets, and any rewards that the evidence leaves out."""
    result = finding.result
    noun = "pull" if finding.has_actions else "reward"
    unused = counted(result.samples - result.samples_used, noun)
    sentences = []
    if result.open_tickets or result.failed:
        sentences.append(f"Tickets: {len(result.open_tickets):,} open, {result.failed:,} failed.")
    if result.blocking_ticket is not None:
        sentences.append(
            f"Ticket {result.blocking_ticket} is holding the verdict back: the evidence leaves out "
            f"{unused} asked for after it, until it is told or failed."
        )
    elif result.samples > result.samples_used:
        sentences.append(f"The table also counts {unused} beyond the verdict, which stands.")
    return " ".join(sentences)
