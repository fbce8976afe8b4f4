"""The counts of one period as a caller gives them, checked and keyed by the names of the arms."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from purex.arrays import brief
from purex.errors import InputError, suggestion
from purex.estimation.totals import checked_summary
from purex.families import Family
from purex.live.periods.lineup import Lineup
from purex.printing import printable

#: An arm's count, mean and sum of squared deviations.
Summary = tuple[int, float, float]
#: The summaries of one period, by the name of their arm.
Summaries = dict[str, Summary]

# A mean that was written to a file and read again may differ by this share.
_ROUNDING = 1e-9
# An sd that was worked out in low precision may be too large by this factor.
_LOOSE_SD = 1.01


class CountsError(InputError):
    """Counts that are refused. It says whose they are, so that a file's row can be named."""

    def __init__(self, message: str, arm: str | None = None) -> None:
        super().__init__(message)
        self.arm = arm


@dataclass(frozen=True)
class Told:
    """The arguments of `Experiment.tell_period`. With `n` of None the period is only opened."""

    label: str | None
    n: Any = None
    mean: Any = None
    sd: Any = None
    shares: Any = None


def is_named(given: Any) -> bool:
    """Whether values come by name: in a mapping, or in a series whose index is of text."""
    if isinstance(given, Mapping):
        return True
    return hasattr(given, "keys") and all(isinstance(key, str) for key in given.keys())  # noqa: SIM118


def fits(lineup: Lineup, told: Told) -> bool:
    """Whether counts that are not named are as many as this lineup needs."""
    return np.asarray(told.mean, dtype=object).size == len(lineup.config.arms)


def summaries_of(told: Told, lineups: Sequence[Lineup]) -> Summaries:
    """The checked summaries. Names may be of any of the lineups; positions are of the last."""
    n, mean = _by_arm("n", told.n, lineups), _by_arm("mean", told.mean, lineups)
    sd = {} if told.sd is None else _by_arm("sd", told.sd, lineups)
    families = {
        name: lineup.config.structure.family.of_arm(arm)
        for lineup in lineups
        for arm, name in enumerate(lineup.config.arms)
    }
    summaries = {}
    for name in n | mean:
        spread = sd.get(name)
        # A data frame gives NaN for the sd of a single reward.
        is_undefined = spread != spread and n.get(name) == 1
        try:
            summaries[name] = checked_summary(
                families[name],
                printable(name),
                n.get(name),
                mean.get(name),
                None if is_undefined else spread,
            )
            if spread is not None and summaries[name][0] > 1:
                _check_sd(families[name], name, *summaries[name][:2], float(spread))
        except InputError as error:
            raise CountsError(str(error), name) from None
    for lineup in lineups:
        _check_variants(summaries, lineup)
    return summaries


def _check_sd(family: Family, name: str, n: int, mean: float, sd: float) -> None:
    """Refuse an sd that the range rules out, however it and the mean have been rounded."""
    low, high = family.low, family.high
    if not math.isfinite(high - low):
        return

    def largest_sd(at: float) -> float:
        return math.sqrt(max((at - low) * (high - at), 0.0) * n / (n - 1))

    slack = _rounding_of(mean)
    nearest_middle = min(max((low + high) / 2, mean - slack), mean + slack)
    if sd - _rounding_of(sd) > _LOOSE_SD * largest_sd(nearest_middle):
        raise InputError(
            f"The sd of arm {printable(name)} is {sd:g}, but rewards of {family!r} with the mean "
            f"{mean:g} have at most {largest_sd(mean):.3g}. Check the range; if there is a cap, "
            "apply it to each reward before taking the mean and the sd."
        )


def _rounding_of(number: float) -> float:
    """Half a unit in the last place that a number shows."""
    return 0.5 * 10.0 ** min(int(Decimal(repr(number)).normalize().as_tuple().exponent), 0)


def _by_arm(what: str, given: Any, lineups: Sequence[Lineup]) -> dict[str, Any]:
    """A value for each arm. One count serves for all the outcomes of a variant."""
    if not is_named(given):
        lineup = lineups[-1]
        values = np.asarray(given, dtype=object)
        if values.ndim and values.size == len(lineup.config.arms):
            return dict(zip(lineup.config.arms, values.ravel().tolist(), strict=True))
        if what != "n" or values.shape != (len(lineup.variants),):
            raise InputError(
                f"{what} needs an entry for each of the {len(lineup.config.arms)} arms, which are "
                f"{brief(list(lineup.config.arms))}; got {brief(given)}."
            )
        given = dict(zip(lineup.variants, values.tolist(), strict=True))
    known = {name: [name] for lineup in lineups for name in lineup.config.arms} | {
        name: [lineup.config.arms[arm] for arm in arms]
        for lineup in lineups
        for name, arms in lineup.variants.items()
    }
    found: dict[str, Any] = {}
    for name, value in given.items():
        if name not in known:
            advice = printable(suggestion(str(name), known))
            raise CountsError(f"There is no arm {name!r}. {advice}", name)
        arms = known[name]
        own = [value] * len(arms) if what == "n" or len(arms) == 1 else np.ravel(value).tolist()
        if len(own) != len(arms):
            raise InputError(f"{what} needs {len(arms)} values for {name!r}; got {brief(value)}.")
        found |= zip(arms, own, strict=True)
    return found


def _check_variants(summaries: Summaries, lineup: Lineup) -> None:
    """Refuse a variant whose outcomes are of different numbers of visitors."""
    for variant, arms in lineup.variants.items():
        names = [lineup.config.arms[arm] for arm in arms]
        if len({summaries.get(name, (0,))[0] for name in names}) > 1:
            raise CountsError(
                f"Each visitor of {variant!r} gives all its outcomes, so they need the same count.",
                next(name for name in reversed(names) if name in summaries),
            )


def first_difference(one: Summaries, other: Summaries) -> str | None:
    """An arm for which two periods' counts differ. One that is left out had no visitors."""
    for name in other | one:
        ours, theirs = one.get(name, (0, 0.0, 0.0)), other.get(name, (0, 0.0, 0.0))
        pairs = zip(ours[1:], theirs[1:], strict=True)
        if ours[0] != theirs[0] or not all(
            math.isclose(*pair, rel_tol=_ROUNDING) for pair in pairs
        ):
            return name
    return None


def visitors_of(summaries: Summaries, lineup: Lineup) -> dict[str, int]:
    """The number of visitors of each variant."""
    names = lineup.config.arms
    return {name: summaries.get(names[arms[0]], (0,))[0] for name, arms in lineup.variants.items()}
