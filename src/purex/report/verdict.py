"""The verdict in words and tables, for a terminal, a page or JSON."""

from __future__ import annotations

import dataclasses
import inspect
import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from purex.arrays import Floats
from purex.engine.result import Result
from purex.errors import blaming
from purex.files.text import printable
from purex.report.columns import columns
from purex.structure import Structure

_ROWS = 60  # in a terminal
Table = tuple[list[str], list[list[str]]]


@dataclass(frozen=True, eq=False)
class Finding:
    """A result, with what it takes to explain it."""

    structure: Structure
    result: Result
    arms: tuple[str, ...]
    items: tuple[str, ...] | None = None  # of duels
    more: Floats | None = None  # samples still to expect on each arm
    notes: tuple[str, ...] = ()

    @property
    def description(self) -> str:
        return in_words(self.structure, self.result.answer, self.arms)


def in_words(structure: Structure, answer: Any, arms: Sequence[str]) -> str:
    with blaming(f"{type(structure).__name__}.describe"):
        return str(structure.describe(answer, [_spoken(name) for name in arms]))


def _spoken(name: str) -> str:
    return f"arm {name}" if name.isdecimal() else name


def fields(finding: Finding) -> dict[str, Any]:
    """The JSON form."""
    result, more = finding.result, finding.more
    data = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    data |= {"arms": finding.arms, "description": finding.description, "notes": finding.notes}
    data |= {"more_samples": None if more is None else more.sum(), "more_counts": more}
    if finding.items is not None:
        data |= {"items": finding.items, "win_rates": win_rates(finding)[1]}
    return data


def headline(finding: Finding) -> str:
    if finding.result.decided:
        return f"{state(finding.result)}: {finding.description}."
    if not finding.result.samples_used:
        return "Undecided: there are no rewards to go on yet."
    leader = f"The leading answer, which may be wrong: {finding.description}."
    return f"{state(finding.result)}. {leader}"


def state(result: Result) -> str:
    """Whether there is a verdict, and with it any assumption that is seen to fail."""
    failures = " and ".join(result.failed_assumptions)
    if not failures:
        return "Decided" if result.decided else "Undecided"
    if result.decided:
        return f"Decided, but with no guarantee, because {failures}"
    return f"Undecided, and {failures}"


def explanation(finding: Finding) -> list[str]:
    """Paragraphs on the evidence, the tickets and what is still needed."""
    paragraphs = (_evidence(finding.result), _tickets(finding.result), _needed(finding))
    return [paragraph for paragraph in paragraphs if paragraph]


def guarantee(result: Result) -> str:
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
    failures = ["A ticket fails regardless of what its reward would have been."]
    return [*result.assumptions, *(failures if result.failed else [])]


def caption(finding: Finding) -> str:
    holds = "The intervals hold"
    if finding.result.failed_assumptions:
        holds = "If the assumptions were true, the intervals would hold"
    return (
        f"{holds} for all arms and at all times together, with probability "
        f"{1 - finding.result.delta:.12g}. A verdict can come while they still overlap."
    )


def arm_table(finding: Finding, shown: Sequence[int]) -> Table:
    result, more, number = finding.result, finding.more, number_format(finding.result)
    header = ["arm", "samples", "mean", "low", "high"]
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
    return header, rows


def busiest(finding: Finding, limit: int) -> list[int]:
    """The arms to show if there is room for only so many: the most sampled, in their order."""
    return sorted(np.argsort(-finding.result.counts, kind="stable")[:limit].tolist())


def win_rates(finding: Finding) -> tuple[Floats, Floats]:
    """For each item, its number of duels and its share of them."""
    result, family, size = finding.result, finding.structure.family, len(finding.items or ())
    shares = (np.nan_to_num(result.means) - family.low) / (family.high - family.low)
    first, second = np.triu_indices(size, 1)
    duels = np.bincount(first, result.counts, size) + np.bincount(second, result.counts, size)
    wins = np.bincount(first, result.counts * shares, size)
    wins = wins + np.bincount(second, result.counts * (1 - shares), size)
    return duels.astype(np.float64), wins / np.where(duels > 0, duels, np.nan)


def item_table(finding: Finding) -> Table:
    assert finding.items is not None
    duels, rates = win_rates(finding)
    return ["item", "duels", "win rate"], [
        [finding.items[i], f"{duels[i]:,.0f}", f"{rates[i]:.3f}" if duels[i] else "-"]
        for i in np.argsort(-rates, kind="stable")
    ]


WIN_RATES = (
    "A tie counts as half a win. Win rates depend on whom each item met, so the verdict does not "
    "rest on them."
)


def as_text(finding: Finding) -> str:
    result, n_arms = finding.result, len(finding.arms)
    blocks = [printable(headline(finding))]
    blocks += [paragraph(f"Warning: {warning}") for warning in result.warnings]
    blocks += map(paragraph, explanation(finding))
    if finding.items is not None:
        blocks += [columns(*item_table(finding)), paragraph(WIN_RATES)]
    if finding.items is None or n_arms <= _ROWS:
        cut = f"These are the {_ROWS} most sampled of {n_arms:,} arms; --json gives all. "
        blocks.append(columns(*arm_table(finding, busiest(finding, _ROWS))))
        blocks.append(paragraph((cut if n_arms > _ROWS else "") + caption(finding)))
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


def paragraph(text: str, lead: str = "") -> str:
    return textwrap.fill(
        printable(text),
        100,
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def roughly(count: float) -> str:
    """A forecast, to two figures."""
    return f"{float(f'{count:.2g}'):,.0f}"


def number_format(result: Result) -> Callable[[float], str]:
    """A format with the digits that the narrowest interval warrants."""
    widths = np.diff(result.intervals).ravel()
    sizes = np.abs(result.means[np.isfinite(result.means)])
    scale = widths[np.isfinite(widths) & (widths > 0)].min(initial=sizes.max(initial=0) or 1.0)
    decimals = 2 - math.floor(math.log10(scale))
    form = f",.{max(decimals, 0)}f" if -9 < decimals < 9 else ".6g"
    return lambda value: f"{value:{form}}" if math.isfinite(value) else "-"


def _evidence(result: Result) -> str:
    if not result.samples_used:
        return ""
    samples, statistic = counted(result.samples_used, "sample"), result.statistic
    if result.withheld_arms:
        arms = counted(len(result.withheld_arms), "arm")
        return f"After {samples}, the verdict is withheld: the rewards of {arms} are no evidence."
    if result.decided and statistic == math.inf:
        return f"After {samples}, the structure leaves no other answer possible."
    threshold = max(result.threshold, 0.0)  # no piece passes without some evidence against it
    digits = next((d for d in range(2, 12) if round(statistic, d) != round(threshold, d)), 2)
    against = f"After {samples}, the evidence against the closest other answer is "
    if not math.isfinite(threshold):
        return f"After {samples}, some arms have too few rewards for the evidence to be weighed."
    if result.decided:
        return f"{against}{statistic:.{digits}f}, past the {threshold:.{digits}f} needed."
    text = f"{against}{statistic:.{digits}f}, and must pass {threshold:.{digits}f}."
    if result.smallest_delta < 0.5:
        text += f" That would be enough only for a delta of {result.smallest_delta:.3g}."
    return text


def _tickets(result: Result) -> str:
    unused, sentences = counted(result.samples - result.samples_used, "reward"), []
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
    result, more = finding.result, finding.more
    if result.decided or result.withheld_arms or not result.samples:
        return ""
    if more is None:
        thin = int((result.counts < 2).sum())
        lacking = f"there are fewer than two rewards for {counted(thin, 'arm')}"
        return f"There is no forecast of the samples still needed{f': {lacking}' if thin else ''}."
    tolerance = advice_on_ties(finding.structure)
    if more.sum() == math.inf:
        return f"The estimates tie. If the true means do, no number of samples decides.{tolerance}"
    if more.sum() == 0:
        return "The rewards already in look like enough."
    order, far_off = np.argsort(-more, kind="stable")[:3], more.sum() > 20 * result.samples
    most = ", ".join(_spoken(finding.arms[k]) for k in order if more[k] >= 0.15 * more.sum())
    return (
        f"If the estimates are right, roughly {roughly(more.sum())} more samples will decide"
        f"{f', above all on {most}' if most else ', spread over many arms'}. Expect that "
        f"figure to move as the estimates do.{tolerance if far_off else ''}"
    )
