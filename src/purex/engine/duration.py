"""How many days an A/B test by periods is likely to take.

An estimated gap is nearly a normal random walk, and a wealth is a function of it. So many runs can
be drawn at once. They affect no verdict.
"""

from __future__ import annotations

import math
import statistics
from dataclasses import dataclass
from typing import Any

import numpy as np

from purex import limits
from purex.arrays import Floats, as_count, as_delta, as_number
from purex.errors import InputError
from purex.stopping.betting.expected import LEADER_COST
from purex.stopping.betting.periods.accounts import MOST_CELLS
from purex.stopping.betting.periods.wagers import GAPS, log_mixture

_RUNS = 2000
# The walks are tested at most so often, and followed to this multiple of a rough mean time.
_MOST_LOOKS = 400
_HORIZON = 4.0
# The rough mean allows for these nats beyond the level.
_LEARNING = 3.0
# With more rivals than this, fewer runs are drawn, down to the second number.
_RIVALS_AT_FULL_RUNS = 5
_FEWEST_RUNS = 100
_POWER = 0.8
_BISECTIONS = 40


@dataclass(frozen=True, kw_only=True)
class Duration:
    """The days until the best arm is named, if one arm has the lift and the others have none.

    Attributes
    ----------
    days, low, high
        With the split that purex plans: the median, and the range of four runs in five.
    even_days, even_low, even_high
        The same with an even split.
    fixed_days
        The length of a fixed-horizon test with an even split: two-sided z-tests of each arm against
        the control, at delta/(n_arms − 1), with a power of 80%. It may be read only at its end,
        misses the lift one time in five, and does not compare the other arms with each other.

    Examples
    --------
    >>> import purex
    >>> expected = purex.duration(0.05, 0.1, 3000)
    >>> expected.low < expected.days < expected.high
    True
    """

    days: int
    low: int
    high: int
    even_days: int
    even_low: int
    even_high: int
    fixed_days: int


def duration(
    baseline: float,
    lift: float,
    per_day: float,
    *,
    n_arms: int = 2,
    delta: float = 0.01,
    sd: float | None = None,
) -> Duration:
    """The days that an A/B test is likely to take, with a day for a period.

    Parameters
    ----------
    baseline
        The control's rate of conversion, such as 0.05; or its mean, if `sd` is given.
    lift
        The relative change in one arm: 0.1 takes 0.05 to 0.055. If it is negative, that arm is
        sought as the lowest.
    per_day
        The visitors a day, over all the arms.
    n_arms
        The number of arms, with the control.
    delta
        The largest acceptable probability of a wrong answer.
    sd
        The standard deviation of a reward, if rewards are not 0 or 1.

    Returns
    -------
    Duration
        The days with a planned split, with an even one, and for a fixed-horizon test.

    Examples
    --------
    >>> import purex
    >>> purex.duration(0.05, 0.1, 3000, delta=0.05).fixed_days
    21
    """
    baseline, lift = as_number("baseline", baseline), as_number("lift", lift)
    per_day = as_number("The visitors a day", per_day, least=1)
    n_rivals = as_count("n_arms", n_arms, 2, limits.MAX_PERIOD_ARMS) - 1
    delta, better = as_delta(delta), baseline * (1 + lift)
    if sd is not None:
        if not 1e-150 < as_number("sd", sd) < 1e150:
            raise InputError(f"sd must be positive; got {sd:g}.")
        variances = float(sd) ** 2, float(sd) ** 2
    elif 0 < baseline < 1 and 0 < better < 1:
        variances = better * (1 - better), baseline * (1 - baseline)
    else:
        raise InputError(
            f"A baseline of {baseline:g} with a lift of {lift:g} gives the rate {better:g}. Both "
            "rates must lie strictly between 0 and 1: 5% is 0.05. For other rewards, give their sd."
        )
    # From here on the unit is the standard error of one pull of each of two arms.
    gap = abs(better - baseline) / math.sqrt(sum(variances))
    if not gap > 10 * GAPS[0]:
        raise InputError(
            "That lift is too small ever to be found. To end a test of arms that may tie, give "
            "it an epsilon."
        )
    part = variances[0] / sum(variances)

    level = (LEADER_COST if n_rivals < MOST_CELLS else 1.0) * math.log(n_rivals) - math.log(delta)

    def days_at(share: float) -> list[int]:
        noise = part / (share * per_day), (1 - part) * n_rivals / ((1 - share) * per_day)
        return _quantiles(gap, *noise, n_rivals, level)

    even = days_at(1 / (n_rivals + 1))
    planned = even if n_rivals == 1 else days_at(_planned_share(n_rivals))
    normal = statistics.NormalDist()
    z = normal.inv_cdf(_POWER) - normal.inv_cdf(delta / (2 * n_rivals))
    return Duration(
        low=planned[0],
        days=planned[1],
        high=planned[2],
        even_low=even[0],
        even_days=even[1],
        even_high=even[2],
        fixed_days=math.ceil((n_rivals + 1) * (z / gap) ** 2 / per_day),
    )


def _planned_share(n_rivals: int) -> float:
    """The optimal share of the best arm, against equal rivals."""
    return 1 / (1 + math.sqrt(n_rivals))


def _quantiles(gap: float, own: float, rival: float, n_rivals: int, level: float) -> list[int]:
    """The 10%, 50% and 90% points of the days, given the variances of two arms' daily means."""
    rough = 2 * (level + _LEARNING + math.log(n_rivals)) * (own + rival) / gap**2
    step = math.ceil(_HORIZON * rough / _MOST_LOOKS)
    days = step * np.arange(1.0, math.ceil(_HORIZON * rough / step) + 2)
    needed = _gaps_to_pass(days / (own + rival), level)
    n_runs = max(min(_RUNS, _RUNS * _RIVALS_AT_FULL_RUNS // n_rivals), _FEWEST_RUNS)
    rng = np.random.default_rng(0)

    def errors(variance: float) -> Any:
        steps = rng.normal(0.0, math.sqrt(variance * step), (n_runs, len(days)))
        return steps.cumsum(axis=1) / days

    lead = gap + errors(own)
    last = np.zeros(n_runs, dtype=np.int64)
    for _ in range(n_rivals):
        has_passed = lead - errors(rival) > needed
        has_passed[:, -1] = True
        last = np.maximum(last, has_passed.argmax(axis=1))
    return [int(day) for day in np.quantile(days[last], [0.1, 0.5, 0.9], method="higher")]


def _gaps_to_pass(information: Floats, level: float) -> Floats:
    """For each amount of information, the estimated gap at which a wealth reaches the level."""
    low = np.zeros(len(information))
    high = 10 * (np.sqrt((level + 20) / information) + (level + 20) / (information * GAPS[-1]))
    for _ in range(_BISECTIONS):
        middle = 0.5 * (low + high)
        passes = log_mixture(middle, information) > level
        low, high = np.where(passes, low, middle), np.where(passes, middle, high)
    return np.asarray(high)
