"""The verdict in words and tables, for a terminal, a page or JSON."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from purex.actions import arms_of
from purex.arrays import Floats
from purex.engine.result import Result
from purex.errors import blaming
from purex.files.problem import has_duels
from purex.printing import printable
from purex.report.columns import MOST_ROWS_IN_TERMINAL, largest_rows
from purex.report.json import fields_of
from purex.report.text_tables import TextTable
from purex.report.wording import amount, counted, paragraph, roughly
from purex.storage.tickets import action_name
from purex.structure import Structure, defines_method

WIN_RATES_CAPTION = (
    "A tie counts as half a win. Win rates depend on whom each item met, so the verdict does not "
    "rest on them."
)

# A terminal shows this many of the most pulled actions.
_MOST_ACTIONS_IN_TERMINAL = 10

# A forecast names at most this many arms, and only those due this share of the samples to come.
_MOST_ARMS_NAMED = 3
_LEAST_SHARE_NAMED = 0.15

# A forecast of this many times the samples so far suggests a near tie, and brings advice on ties.
_NEAR_TIE_FACTOR = 20

# A smallest delta from here up is no better than a guess between two answers, and is not quoted.
_DELTA_OF_A_GUESS = 0.5

# The statistic and its threshold get the fewest of these decimals that tell them apart.
_EVIDENCE_DECIMALS = range(2, 12)

# Means that need this many decimals, or end this many places before the point, get an exponent.
_MOST_FIXED_PLACES = 9


@dataclass(frozen=True, eq=False)
class Finding:
    """A result, with what it takes to explain it."""

    structure: Structure
    result: Result
    arms: tuple[str, ...]
    #: The names of the items, if the structure has an `arm_layout`.
    items: tuple[str, ...] | None = None
    #: The forecast of the samples still needed on each arm, if there is one.
    more: Floats | None = None
    notes: tuple[str, ...] = ()
    #: Whether to give the cost even if it equals the number of pulls.
    has_costs: bool = False

    @property
    def has_duels(self) -> bool:
        return self.items is not None and has_duels(self.structure)

    @property
    def has_actions(self) -> bool:
        return defines_method(self.structure, "actions")

    @property
    def counted_by_arm(self) -> str:
        """What an arm's count is of. With actions, a sample is a pull and may be of many arms."""
        return "rewards" if self.has_actions else "samples"

    @property
    def answer_in_words(self) -> str:
        return in_words(self.structure, self.result.answer, self.arms)


def in_words(structure: Structure, answer: Any, arms: Sequence[str]) -> str:
    """The structure's own words for an answer. An error in them is blamed on the structure."""
    with blaming(f"{type(structure).__name__}.describe"):
        return str(structure.describe(answer, [_spoken(name) for name in arms]))


def _spoken(name: str) -> str:
    """An arm's name in a sentence, where a bare number would be puzzling."""
    return f"arm {name}" if name.isdecimal() else name


def fields(finding: Finding) -> dict[str, Any]:
    """The JSON form."""
    more = finding.more
    data = fields_of(finding.result)
    del data["history"], data["leads"]
    data |= {"arms": finding.arms, "description": finding.answer_in_words, "notes": finding.notes}
    data |= {"more_samples": None if more is None else more.sum(), "more_counts": more}
    if finding.items is not None:
        data["items"] = finding.items
    if finding.has_duels:
        data["win_rates"] = win_rates(finding)
    return data


def headline(finding: Finding) -> str:
    """The verdict and its answer, or else the leading answer."""
    if finding.result.decided:
        return f"{standing(finding.result)}: {finding.answer_in_words}."
    if not finding.result.samples_used:
        return "Undecided: there are no rewards to go on yet."
    leader = f"The leading answer, which may be wrong: {finding.answer_in_words}."
    return f"{standing(finding.result)}. {leader}"


def standing(result: Result) -> str:
    """Whether there is a verdict, and with it any assumption that is seen to fail."""
    failures = " and ".join(result.failed_assumptions)
    if not failures:
        return "Decided" if result.decided else "Undecided"
    if result.decided:
        return f"Decided, but with no guarantee, because {failures}"
    return f"Undecided, and {failures}"


def explanation(finding: Finding) -> list[str]:
    """Paragraphs on the evidence, its cost, the tickets and what is still needed."""
    paragraphs = (_evidence(finding.result), _spent(finding), _tickets(finding), _needed(finding))
    return [text for text in paragraphs if text]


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


def intervals_caption(finding: Finding) -> str:
    """What the intervals in the table of arms mean."""
    holds = "The intervals hold"
    if finding.result.failed_assumptions:
        holds = "If the assumptions were true, the intervals would hold"
    return (
        f"{holds} for all arms and at all times together, with probability "
        f"{1 - finding.result.delta:.12g}. A verdict can come while they still overlap."
    )


def arm_table(finding: Finding, shown: Sequence[int]) -> TextTable:
    """A row for each of these arms: its samples, mean and interval, and any forecast."""
    result = finding.result
    more = finding.more
    number = number_format(result)
    header = ["arm", finding.counted_by_arm, "mean", "low", "high"]
    rows = [
        [
            finding.arms[arm],
            f"{result.counts[arm]:,}",
            *map(number, (result.means[arm], *result.intervals[arm])),
        ]
        for arm in shown
    ]
    if more is not None and 0 < more.sum() < math.inf:
        header.append("more needed")
        for arm, row in zip(shown, rows, strict=True):
            row.append(roughly(more[arm]))
    return TextTable(header, rows)


def action_table(finding: Finding, most_rows: int) -> tuple[TextTable, str] | None:
    """A row for each of the most pulled actions, and a caption if any is left out.

    It is None if the structure defines no actions, or their pulls are not known.
    """
    structure, pulls = finding.structure, finding.result.pulls
    if not finding.has_actions or pulls is None or not pulls.any():
        return None
    shown = [action for action in largest_rows(pulls, most_rows) if pulls[action]]
    listing = structure.actions()
    names = [action_name(arms_of(structure, a, listing), finding.arms, structure) for a in shown]
    rows = [[name, str(a), f"{pulls[a]:,}"] for name, a in zip(names, shown, strict=True)]
    n_pulled = np.count_nonzero(pulls)
    cut = f"These are the {len(shown):,} most pulled of the {n_pulled:,} actions that were pulled."
    return TextTable(["name", "action", "pulls"], rows), cut if len(shown) < n_pulled else ""


def win_rates(finding: Finding) -> Floats:
    """The share of its duels that each item has won; NaN for an item with none."""
    result = finding.result
    family = finding.structure.family
    first_item_share = (np.nan_to_num(result.means) - family.low) / (family.high - family.low)
    wins = _by_item(
        finding, result.counts * first_item_share, result.counts * (1 - first_item_share)
    )
    duels = _by_item(finding, result.counts, result.counts)
    return wins / np.where(duels > 0, duels, np.nan)


def _by_item(finding: Finding, to_first: Any, to_second: Any) -> Floats:
    """Each item's total, given what each pair adds to its first item and to its second."""
    n_items = len(finding.items or ())
    first, second = np.triu_indices(n_items, 1)
    totals = np.bincount(first, to_first, n_items) + np.bincount(second, to_second, n_items)
    return totals.astype(np.float64)


def item_table(finding: Finding) -> TextTable:
    """A row for each item of the duels, from the highest win rate down."""
    assert finding.items is not None
    duels = _by_item(finding, finding.result.counts, finding.result.counts)
    rates = win_rates(finding)
    rows = [
        [finding.items[item], f"{duels[item]:,.0f}", f"{rates[item]:.3f}" if duels[item] else "-"]
        for item in np.argsort(-rates, kind="stable")
    ]
    return TextTable(["item", "duels", "win rate"], rows)


def as_text(finding: Finding) -> str:
    """The whole verdict, for a terminal."""
    result = finding.result
    n_arms = len(finding.arms)
    blocks = [printable(headline(finding))]
    blocks += [paragraph(f"Warning: {warning}") for warning in result.warnings]
    blocks += map(paragraph, explanation(finding))
    if finding.has_duels:
        blocks += [item_table(finding).text(), paragraph(WIN_RATES_CAPTION)]
    if actions := action_table(finding, _MOST_ACTIONS_IN_TERMINAL):
        table, caption = actions
        blocks += [table.text(), paragraph(caption)] if caption else [table.text()]

    # Where duels have too many pairs to list, the table of items says more than some of them.
    all_fit = n_arms <= MOST_ROWS_IN_TERMINAL
    if not finding.has_duels or all_fit:
        shown = largest_rows(result.counts, MOST_ROWS_IN_TERMINAL)
        cut = f"These are the {len(shown)} most sampled of {n_arms:,} arms; --json gives all. "
        blocks.append(arm_table(finding, shown).text())
        blocks.append(paragraph(("" if all_fit else cut) + intervals_caption(finding)))
    return "\n\n".join([*blocks, *small_print(finding)])


def small_print(finding: Finding, lead: str | None = None) -> list[str]:
    """The guarantee, or `lead` in its place; then the assumptions and the notes."""
    listed = (paragraph(sentence, "  - ") for sentence in assumptions(finding.result))
    blocks = ["\n".join([paragraph(lead or guarantee(finding.result)), *listed])]
    notes = "\n".join(paragraph(note, "Note: ") for note in finding.notes)
    return [*blocks, notes] if notes else blocks


def advice_on_ties(structure: Structure) -> str:
    """A sentence to append, if the structure takes a tolerance."""
    takes = "epsilon" in inspect.signature(type(structure)).parameters
    return " A tolerance (epsilon) lets near ties end." if takes else ""


def number_format(result: Result) -> Callable[[float], str]:
    """A format for means, which shows three significant figures of the narrowest interval."""
    widths = np.diff(result.intervals).ravel()
    sizes = np.abs(result.means[np.isfinite(result.means)])
    # The largest mean sets the scale if no interval is narrower than it.
    largest_mean = sizes.max(initial=0) or 1.0
    scale = widths[np.isfinite(widths) & (widths > 0)].min(initial=largest_mean)
    decimals = 2 - math.floor(math.log10(scale))
    form = f",.{max(decimals, 0)}f" if abs(decimals) < _MOST_FIXED_PLACES else ".6g"
    return lambda value: f"{value:{form}}" if math.isfinite(value) else "-"


def _evidence(result: Result) -> str:
    """How the statistic stands to its threshold, or why they are not compared."""
    if not result.samples_used:
        return ""
    after = f"After {counted(result.samples_used, 'sample')}"
    if result.withheld_arms:
        arms = counted(len(result.withheld_arms), "arm")
        return f"{after}, the verdict is withheld: the rewards of {arms} are no evidence."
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


def _needed(finding: Finding) -> str:
    """The forecast for an undecided result, or why there is none."""
    result = finding.result
    more = finding.more
    if result.decided or result.withheld_arms or not result.samples:
        return ""
    if more is None:
        n_thin = int((result.counts < 2).sum())
        why = f": there are fewer than two rewards for {counted(n_thin, 'arm')}" if n_thin else ""
        return f"There is no forecast of the samples still needed{why}."

    total = more.sum()
    advice = advice_on_ties(finding.structure)
    if total == math.inf:
        return f"The estimates tie. If the true means do, no number of samples decides.{advice}"
    if total == 0:
        return "The rewards already in look like enough."
    neediest = ", ".join(
        _spoken(finding.arms[arm])
        for arm in np.argsort(-more, kind="stable")[:_MOST_ARMS_NAMED]
        if more[arm] >= _LEAST_SHARE_NAMED * total
    )
    where = f"above all on {neediest}" if neediest else "spread over many arms"
    is_near_tie = total > _NEAR_TIE_FACTOR * result.counts.sum()
    return (
        f"If the estimates are right, roughly {roughly(total)} more {finding.counted_by_arm} will "
        f"decide, {where}. Expect that figure to move as the estimates do."
        f"{advice if is_near_tie else ''}"
    )
