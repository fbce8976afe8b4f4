"""What to say of arms that mostly repeat one value, where variances are unknown."""

from __future__ import annotations

import math
from collections.abc import Sequence

from purex.estimation.repeats import (
    ENOUGH_DIFFERENT,
    equal_needed,
    is_repetitive,
    rests_on_a_handful,
)
from purex.estimation.tally import Tally, equal_rewards, withholds
from purex.evidence.monitor import Monitor

# A warning describes one arm, names at most this many others like it, and counts the rest.
_MOST_OTHERS_NAMED = 3
_ADVICE = (
    "If the rewards have known limits, use Bounded(low, high), or --family bounded with --low and "
    "--high, which assumes nothing else about them."
)


def sameness_warnings(monitor: Monitor, decided: bool, names: Sequence[str]) -> tuple[str, ...]:
    """One warning for each of these: arms withheld, taken as constant, and merely not normal."""
    tally = monitor.tally
    if not tally.estimates_variance:
        return ()
    withheld: list[int] = []
    constant: list[int] = []
    repetitive: list[int] = []
    for arm, count in enumerate(tally.counts.tolist()):
        equal = equal_rewards(tally, arm)
        if withholds(tally, arm):
            withheld.append(arm)
        elif rests_on_a_handful(count, equal):
            constant.append(arm)
        elif is_repetitive(count, equal):
            repetitive.append(arm)

    warnings = []
    if withheld:
        reason = _why_withheld(tally, withheld[0], decided)
        warnings.append(f"{_describe_repeats(tally, withheld, names)} {reason}")
    if constant:
        # The arm with the fewest rewards is the one described, because it excludes the least.
        constant.sort(key=lambda arm: tally.counts[arm])
        # An event of a higher rate would have been missed with probability below δ.
        rate = -math.expm1(math.log(monitor.delta) / tally.counts[constant[0]])
        warnings.append(
            f"{_describe_repeats(tally, constant, names)} After so many equal rewards, an arm is "
            "taken to be as it seems. But rare events, at a rate of up to 1 in "
            f"{1 / rate:,.0f}, cannot be excluded, and large ones would change the answer."
            + ("" if decided else " Constant arms that differ only by rounding are a tie.")
        )
    if repetitive:
        warnings.append(
            f"{_describe_repeats(tally, repetitive, names)} Such rewards are not normal, so the "
            "error rate and the intervals are only approximate."
        )
    if warnings:
        warnings[-1] += f" {_ADVICE}"
    return tuple(warnings)


def alike_differences_warning(arms: list[int], names: Sequence[str]) -> str:
    """Why the verdict on shared items waits, although each arm's own scores vary."""
    listed = ", ".join(names[arm] for arm in arms[: _MOST_OTHERS_NAMED + 1])
    more = ", ..." * (len(arms) > _MOST_OTHERS_NAMED + 1)
    return (
        f"The arms {listed}{more} differ by the same amount on most items. With unknown variances "
        "that is no evidence: a rare difference could be of any size. The verdict is withheld "
        f"until {ENOUGH_DIFFERENT} differences are of another amount, or half are, or thousands "
        f"are the same. {_ADVICE}"
    )


def _describe_repeats(tally: Tally, arms: list[int], names: Sequence[str]) -> str:
    """A sentence on the first arm's repeats, which also names the others."""
    arm, *others = arms
    count = tally.counts[arm]
    equal = equal_rewards(tally, arm)
    if equal == count:
        text = f"All {count:,.0f} rewards of arm {names[arm]} are {tally.means[arm]:.12g}"
    else:
        value = tally.repeats.values[arm, tally.repeats.times[arm].argmax()]
        text = f"Of the {count:,.0f} rewards of arm {names[arm]}, {equal:,.0f} are {value:.12g}"
    if not others:
        return f"{text}."
    listed = ", ".join(names[other] for other in others[:_MOST_OTHERS_NAMED])
    if len(others) > _MOST_OTHERS_NAMED:
        listed += f" and {len(others) - _MOST_OTHERS_NAMED:,} more"
    subject = f"arm {listed} also repeats" if len(others) == 1 else f"arms {listed} also repeat"
    return f"{text}; {subject} one value."


def _why_withheld(tally: Tally, arm: int, decided: bool) -> str:
    """Why an arm's rewards are no evidence, and what the verdict is waiting for."""
    reason = "With unknown variances that is no evidence: a rare reward could be of any size."
    if decided:
        # The verdict came before these rewards, or does not involve the arm.
        return reason
    needed = equal_needed(tally.counts[arm] - equal_rewards(tally, arm))
    return (
        f"{reason} The verdict is withheld until {ENOUGH_DIFFERENT} of the arm's rewards differ "
        f"from that value, or half do, or {needed:,.0f} equal it."
    )
