"""A result's means and differences as a person reads them. Rates are percentages."""

from __future__ import annotations

import decimal
import math

import numpy as np

from purex.engine.result import Result
from purex.families import Bernoulli, Family
from purex.families.distributions import is_mixed
from purex.report.wording import rounded_up

# Means that need this many decimals, or end this many places before the point, get an exponent.
_MOST_FIXED_PLACES = 9
_NOT_KNOWN = "-"


class Numbers:
    """Formats that show three significant figures of the narrowest interval; two, for rates."""

    def __init__(self, family: Family, result: Result) -> None:
        n_arms = len(result.means)
        self.have_one_unit = not is_mixed(family)
        if self.have_one_unit:
            self._is_rate = np.full(n_arms, isinstance(family.of_arm(0), Bernoulli))
        else:
            self._is_rate = np.array(
                [isinstance(family.of_arm(k), Bernoulli) for k in range(n_arms)]
            )
        self.are_rates = bool(self._is_rate.all())
        self._forms = {
            False: _form(result, ~self._is_rate, 1.0, figures=3),
            True: _form(result, self._is_rate, 100.0, figures=2),
        }

    def is_rate(self, arm: int) -> bool:
        return bool(self._is_rate[arm])

    def mean(self, value: float, arm: int) -> str:
        """A value on the scale of an arm's mean."""
        if not math.isfinite(value):
            return _NOT_KNOWN
        if self.is_rate(arm):
            return f"{100 * value:{self._forms[True]}}%"
        return f"{value:{self._forms[False]}}"

    def difference(self, value: float, arm: int) -> str:
        """A difference of means, with its sign. That of two rates is in percentage points."""
        if not math.isfinite(value):
            return _NOT_KNOWN
        is_rate = self.is_rate(arm)
        return f"{100 * value if is_rate else value:+{self._forms[is_rate]}}"

    def at_most(self, value: float) -> str:
        """A bound on a difference, for a sentence. It is rounded up, so that it stays true."""
        scaled = decimal.Decimal(repr(float(value))).scaleb(2 if self.are_rates else 0)
        text = f"{rounded_up(scaled, 2):,.12g}"
        if not self.are_rates:
            return text
        return f"{text} percentage point{'' if text == '1' else 's'}"


def lift(value: float) -> str:
    """A relative change, as a percentage with its sign."""
    return f"{100 * value:+,.1f}%" if math.isfinite(value) else _NOT_KNOWN


def _form(result: Result, arms: np.ndarray, factor: float, figures: int) -> str:
    """The format of these arms' means, once they are multiplied by the factor."""
    means = result.means[arms]
    with np.errstate(invalid="ignore"):
        widths = np.diff(result.intervals[arms]).ravel()
    widths = widths[np.isfinite(widths) & (widths > 0)]
    # The largest mean sets the scale if no interval is narrower than it.
    largest_mean = np.abs(means[np.isfinite(means)]).max(initial=0) or 1.0
    scale = factor * widths.min(initial=largest_mean)
    if not len(widths):
        scale /= 10  # Exact means have no interval to go by.
    decimals = figures - 1 - math.floor(math.log10(scale))
    fewest = 0 if factor == 1.0 else 1
    return f",.{max(decimals, fewest)}f" if abs(decimals) < _MOST_FIXED_PLACES else ".6g"
