"""A test of all the periods' counts against their splits (docs/guarantee.md, section 9).

A steady loss of a few visitors passes each period's own test, and yet decides a verdict in time.
"""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Matrix

#: The chance that truly random splits ever fail the test, however many periods there are.
FALSE_ALARM = 1e-3
# The log odds by which an action's share may be off.
_TILTS = np.outer([-1.0, 1.0], 0.5 ** np.arange(9)).ravel()


def first_misfit(pulls: Matrix, splits: Matrix) -> tuple[int, int] | None:
    """The number of periods after which the counts first fail the test, and the action most off.

    The tables have a row for each period, and a column for each action.
    """
    sizes = pulls.sum(axis=1, keepdims=True)
    log_ratios = np.full(pulls.shape, -math.inf)
    for tilt in _TILTS:
        steps = tilt * pulls - sizes * np.log1p(splits * math.expm1(tilt))
        log_ratios = np.logaddexp(log_ratios, steps.cumsum(axis=0))
    level = math.log(len(_TILTS) * pulls.shape[1] / FALSE_ALARM)
    failed = np.flatnonzero(np.logaddexp.reduce(log_ratios, axis=1) > level)
    return (int(failed[0]) + 1, int(log_ratios[failed[0]].argmax())) if len(failed) else None
