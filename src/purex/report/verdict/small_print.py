"""What a verdict rests on: its statistic, its guarantee and its assumptions."""

from __future__ import annotations

import math

from purex.engine.assumptions import FAILURES_ARE_BLIND
from purex.engine.result import Result
from purex.report.wording import counted, rounded_up

# A smallest delta from here up is no better than a guess between two answers, and is not quoted.
_DELTA_OF_A_GUESS = 0.5

# The statistic and its threshold get the fewest of these decimals that tell them apart.
_EVIDENCE_DECIMALS = range(2, 12)


def details(result: Result) -> str:
    """The statistic and its threshold, and which δ the claims about the race rest on."""
    sentences = [_evidence(result)]
    race = result._race
    has_claims = result.samples_used and not (result.tied or result.failed_assumptions)
    if race is not None and race.has_bounds and has_claims:
        own = f"a separate chance of error, of at most {result.delta:g}"
        if not race.verdict_rules_out:
            sentences.append(
                f"Which arms are ruled out, and the most that can be lost, have {own}."
            )
        elif not result.decided and race.shares_delta:
            sentences.append(
                "The guarantee also covers which arms are ruled out, and the most that can be lost."
            )
        elif not result.decided:
            sentences.append(
                "The guarantee also covers which arms are ruled out. The most that can be lost has "
                f"{own}."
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
    if result.failed and FAILURES_ARE_BLIND not in sentences:
        sentences.append("A ticket fails regardless of what its reward would have been.")
    return sentences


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
        text += (
            f" That would be enough only for a delta of {rounded_up(result.smallest_delta, 3):g}."
        )
    return text


def _decimals_to_tell_apart(first: float, second: float) -> int:
    for decimals in _EVIDENCE_DECIMALS:
        if round(first, decimals) != round(second, decimals):
            return decimals
    return _EVIDENCE_DECIMALS[0]
