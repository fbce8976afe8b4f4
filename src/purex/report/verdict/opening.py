"""What to do: the answer, what is in the race and what is out, and how much more it will take."""

from __future__ import annotations

import inspect
import math
import re
from collections.abc import Sequence

import numpy as np

from purex.arrays import Floats
from purex.engine.result import Result
from purex.report.verdict import finding as statuses
from purex.report.verdict.arm_tables import control_name
from purex.report.verdict.finding import Finding, spoken
from purex.report.verdict.item_tables import arms_by_item, top_rating, unmet_favourite
from purex.report.wording import amount, counted, roughly
from purex.structure import Structure

# A sentence names at most this many arms, in about this many characters, and counts the rest.
_MOST_ARMS_LISTED = 6
_MOST_CHARACTERS_LISTED = 110

# A forecast names at most this many arms, and only those due this share of the samples to come.
_MOST_ARMS_NAMED = 3
_LEAST_SHARE_NAMED = 0.15

# A forecast of this many times the samples so far suggests a near tie, and brings advice on ties.
_NEAR_TIE_FACTOR = 20

_ON_A_TIE = "The estimates tie. If the true means do, no number of samples decides."


def headline(finding: Finding) -> str:
    """The verdict and its answer, or else the leading answer."""
    result = finding.result
    if result.decided:
        # The words for an answer within a tolerance are a sentence of their own.
        words = re.sub("^no (?=.* by more than )", "No ", finding.answer_in_words)
        return f"{standing(result)}: {words}."
    if result.tied:
        return f"Tied: every item is scored, and no one answer is right.{_level_arms(finding)}"
    if not result.samples_used:
        return "Undecided: there are no rewards to go on yet."
    if result.failed_assumptions and result.basis is None:
        # The comparison is unsound, so even its leader would mislead.
        return f"{standing(result)}."
    if (unmet := unmet_favourite(finding)) is not None and finding.items:
        favourite, other = (finding.items[item] for item in unmet)
        return (
            f"{standing(result)}, with no leader yet: {favourite} has the highest win rate, but "
            f"has never met {other}."
        )
    return f"{standing(result)}. The leading answer, which may be wrong: {finding.answer_in_words}."


def standing(result: Result) -> str:
    """Whether there is a verdict, and with it any assumption that is seen to fail."""
    failures = " and ".join(result.failed_assumptions)
    if not failures:
        return "Decided" if result.decided else "Tied" if result.tied else "Undecided"
    if result.decided:
        return f"Decided, but with no guarantee, because {failures}"
    return f"Undecided, and {failures}"


def what_stands(finding: Finding) -> list[str]:
    """A line each on the race, the arms that are out, the control, and the items."""
    lines = [_race(finding), _ruled_out(finding), _against_control(finding), top_rating(finding)]
    if finding.result.failed_assumptions and any(lines):
        lines.insert(0, "If the assumptions were true:")
    return [line for line in (*lines, _about(finding.result)) if line]


def progress_in_words(result: Result) -> str:
    """How far the evidence has come; empty if that has no meaning."""
    if not result.samples_used or result.tied:
        return ""
    after = f"after {counted(result.samples_used, 'sample')}"
    if result.n_periods:
        after += f" in {counted(result.n_periods, 'period')}"
    if result.decided:
        return f"There is enough evidence, {after}."
    if result.withheld_arms:
        arms = counted(len(result.withheld_arms), "arm")
        return f"The verdict is withheld, {after}: the rewards of {arms} are no evidence."
    # It is rounded down, so that only a verdict is at 100%.
    percent = min(math.floor(100 * result.progress), 99)
    return f"The evidence is {percent}% of what a verdict needs, {after}."


def needed(finding: Finding) -> str:
    """The forecast for an undecided result, or why there is none."""
    result = finding.result
    more = finding.more
    if result.decided or result.tied or result.withheld_arms or not result.samples:
        return ""
    advice = advice_on_ties(finding.structure)
    if result.basis is not None and result.basis.is_exhausted:
        return f"No score is left that could decide. It would take more items.{advice}"
    if result.n_periods:
        return _periods_needed(result, advice)
    if more is None:
        n_thin = int((result.counts < 2).sum())
        thin = counted(n_thin, "pair" if finding.has_duels else "arm")
        why = f": there are fewer than two rewards for {thin}" if n_thin else ""
        return f"There is no forecast of the samples still needed{why}."

    total = more.sum()
    if total == math.inf:
        return _ON_A_TIE + advice
    if total == 0:
        return "The rewards already in look like enough."
    how_many = f"{roughly(total)} more {finding.counted_by_arm}"
    if result.about and (deepest := roughly(more.max())) != roughly(total):
        how_many += f" ({deepest} more item{'' if deepest == '1' else 's'})"
    is_near_tie = total > _NEAR_TIE_FACTOR * result.counts.sum()
    return (
        f"If the estimates are right, roughly {how_many} will decide{_where(finding, more)}. "
        f"Expect that figure to move as the estimates do."
        f"{advice if is_near_tie else ''}"
    )


def _where(finding: Finding, more: Floats) -> str:
    """A phrase to append, on the arms or items that most of the samples to come are for."""
    names = finding.arms
    if finding.has_objectives and finding.items:
        names, more = finding.items, more[arms_by_item(finding)].sum(axis=1)
    neediest = [
        at
        for at in np.argsort(-more, kind="stable")[:_MOST_ARMS_NAMED].tolist()
        if more[at] >= _LEAST_SHARE_NAMED * more.sum()
    ]
    if len(neediest) == len(more):
        return ""
    listed = ", ".join(spoken(names[at]) for at in neediest)
    return f", above all on {listed}" if neediest else ", over many arms"


def _periods_needed(result: Result, advice: str) -> str:
    periods = None if result.basis is None else result.basis.more_periods
    if periods is None:
        return "It is too early to forecast the periods still needed."
    if periods == math.inf:
        return _ON_A_TIE + advice
    return (
        f"If the estimates are right, roughly {roughly(periods)} more "
        f"period{'' if periods == 1 else 's'} like the recent ones will decide. Expect that figure "
        f"to move as the estimates do.{advice * (periods > _NEAR_TIE_FACTOR * result.n_periods)}"
    )


def bookkeeping(finding: Finding) -> list[str]:
    """Paragraphs on what the samples cost, and on the tickets."""
    return [text for text in (_spent(finding), _tickets(finding)) if text]


def how_it_was_read(finding: Finding) -> list[str]:
    """How the data were read, and for a table, which direction was taken to be better."""
    result, podium = finding.result, finding.podium
    lines = [result.source] if result.source else []
    is_table = not result.sampling
    may_minimize = podium and podium.sign > 0 and _takes(finding.structure, "minimize")
    lines += finding.hints
    if is_table and may_minimize and not finding.hints:
        lines.append("Higher is taken to be better. If lower is better, add --minimize.")
    return lines


def advice_on_ties(structure: Structure) -> str:
    """A sentence to append, if the structure takes a tolerance."""
    return " A tolerance (epsilon) lets near ties end." if _takes(structure, "epsilon") else ""


def _takes(structure: Structure, argument: str) -> bool:
    return argument in inspect.signature(type(structure)).parameters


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


def _race(finding: Finding) -> str:
    """The contenders, and the most that acting on the leading answer can lose."""
    result = finding.result
    if not finding.leaders or result.contenders is None:
        return ""
    if result.decided:
        others = finding.arms_that_are(statuses.NOT_RULED_OUT)
        has_tolerance = finding.podium is not None and finding.podium.epsilon > 0
        if not (others and has_tolerance):
            return ""
        listed = _listed(finding, others)
        return f"These may still be as good, or better by up to that margin: {listed}."
    racing = finding.arms_that_are(statuses.LEADER, statuses.IN_THE_RACE)
    text = f"Still in the race: {_listed(finding, racing)}."
    loss = result.smallest_epsilon
    family = finding.structure.family
    # A loss of the whole range goes without saying.
    if loss is None or not finding.numbers.have_one_unit or loss >= family.high - family.low:
        return text
    most = finding.numbers.at_most(loss)
    if len(finding.leaders) > 1:
        return f"{text} No other arm beats a leader by more than {most}."
    return f"{text} Choosing {_listed(finding, finding.leaders)} now loses at most {most}."


def _ruled_out(finding: Finding) -> str:
    out = finding.arms_that_are(statuses.RULED_OUT)
    return f"Ruled out: {_listed(finding, out)}." if out else ""


def _against_control(finding: Finding) -> str:
    """The arms whose intervals lie wholly on one side of the control."""
    result = finding.result
    if result.control is None or not (result.differences and result.samples):
        return ""
    control = spoken(control_name(finding))
    rank = np.argsort(finding.order)
    contrasts = sorted(result.differences, key=lambda contrast: rank[contrast.arm])
    sides = {
        "Higher": [contrast.arm for contrast in contrasts if contrast.low > 0],
        "Lower": [contrast.arm for contrast in contrasts if contrast.high < 0],
    }
    sentences = [
        f"{side} than {control}: {_listed(finding, arms)}." for side, arms in sides.items() if arms
    ]
    if sentences:
        return " ".join(sentences)
    if result.decided or finding.arms_that_are(statuses.RULED_OUT):
        # These intervals ask for more evidence, and must not seem to contradict the lines above.
        return f"Each interval of a difference from {control} still holds zero."
    return f"No arm is shown to differ from {control}."


def _about(result: Result) -> str:
    these = "these items" if result.n_items is None else f"these {counted(result.n_items, 'item')}"
    if result.n_items == 1:
        these = "this item"
    if result.about == "items":
        return f"This is about the means over {these}, and says nothing of other items."
    if result.about == "population":
        return f"This is about the population that {these} came from, compared item by item."
    return ""


def _level_arms(finding: Finding) -> str:
    """A sentence to append, on the arms that tie for the last place of the podium."""
    result, race = finding.result, finding.result._race
    if race is None:
        return ""
    is_level = np.isclose(result.means, result.means[race.benchmark], rtol=1e-12, atol=0.0)
    # An arm that was dropped early may have the same mean by chance.
    level = np.flatnonzero(is_level & (result.counts == result.n_items)).tolist()
    return f" These are level: {_listed(finding, level)}." if len(level) > 1 else ""


def _listed(finding: Finding, arms: Sequence[int]) -> str:
    """Some names with commas between them, and a count of any that there is no room for."""
    n_named = len(arms) if len(arms) <= _MOST_ARMS_LISTED else _MOST_ARMS_LISTED - 1
    lengths = np.cumsum([len(finding.arms[arm]) for arm in arms[:n_named]])
    n_named = max(int((lengths <= _MOST_CHARACTERS_LISTED).sum()), min(n_named, 2))
    names = ", ".join(spoken(finding.arms[arm]) for arm in arms[:n_named])
    return names if n_named == len(arms) else f"{names} and {len(arms) - n_named:,} more"
