"""The tables of periods that purex writes: a sheet to fill in, and an export.

`purex tell` reads both.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from purex.families import Bernoulli, Family
from purex.structure import JOINS, OBJECTIVES

#: `export` writes a row for each period and arm.
PERIODS_HEADER = ["period", "arm", "share", "n", "mean", "sd"]


def split_sheet(
    label: str | None, shares: Mapping[str, float], arms: Sequence[str], family: Family
) -> tuple[list[str], list[list[object]]]:
    """The header and the rows for a split, with empty cells for its counts."""
    width = len(arms) // len(shares)
    measures = []
    for arm in range(width):
        name = arms[arm].rpartition(JOINS[OBJECTIVES])[2] if width > 1 else ""
        if isinstance(family.of_arm(arm), Bernoulli):
            measures.append(name or "conversions")
        else:
            measures += [f"{name} mean".strip(), f"{name} sd".strip()]
    period = [] if label is None else [label]
    header = [*(["period"] * len(period)), "arm", "share", "visitors", *measures]
    blanks = [None] * (1 + len(measures))
    return header, [[*period, name, share, *blanks] for name, share in shares.items()]


def summary_cells(summary: tuple[int, float, float] | None) -> list[float | None]:
    """The n, mean and sd of a count, mean and squares, with None for what is not defined."""
    if summary is None:
        return [None, None, None]
    n, mean, squares = summary
    return [n, mean if n else None, math.sqrt(squares / (n - 1)) if n > 1 else None]
