"""Each arm's difference from a control, on the items that the two share."""

from __future__ import annotations

import math

import numpy as np

from purex.engine.control import ControlComparison, lift_of
from purex.engine.result import Contrast
from purex.evidence.item_monitor import ItemMonitor
from purex.files.tables import Dataset

# The control's own mean has this share of δ, and the differences have the rest.
_SHARE_OF_BASE = 0.05


def compare_on_items(monitor: ItemMonitor, data: Dataset, control: int) -> ControlComparison:
    """As `compare_with_control`, for a monitor that holds the scores of `data`."""
    assert data.row_units is not None and data.row_rewards is not None
    leads = monitor.leads()
    assert leads is not None
    of_control = np.full(data.row_units.max() + 1, math.nan)
    is_control = data.row_arms == control
    of_control[data.row_units[is_control]] = data.row_rewards[is_control]
    base = monitor.intervals(_SHARE_OF_BASE * monitor.delta)[control].tolist()
    delta = (1 - _SHARE_OF_BASE) * monitor.delta / (2 * (len(data.arms) - 1))
    differences, lifts = [], []
    for arm in (arm for arm in range(len(data.arms)) if arm != control):
        shared = (data.row_arms == arm) & ~np.isnan(of_control[data.row_units])
        own, other = (
            float(scores.mean()) if len(scores) else math.nan
            for scores in (data.row_rewards[shared], of_control[data.row_units[shared]])
        )
        gap = own - other, -leads.most(control, arm, delta), leads.most(arm, control, delta)
        differences.append(Contrast(arm, *gap))
        lifts.append(
            lift_of(monitor.structure.family, arm, control, gap, (other, base[0], base[1]))
        )
    meaning = (
        f"All the differences and lifts hold together with probability {1 - monitor.delta:g}. "
        "Each rests on the items that its arm shares with the control."
    )
    return ControlComparison(tuple(differences), tuple(lifts), meaning)
