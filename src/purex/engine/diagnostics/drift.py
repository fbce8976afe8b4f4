"""A check of the assumption that means do not change: early rewards against late ones.

The rewards are kept as totals over at most 32 equal spans of time. At each boundary between spans,
each arm has a likelihood ratio for a change of mean there. It is a warning, not a guarantee.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from purex.arrays import Floats, Matrix
from purex.estimation.totals import Totals
from purex.families import Family
from purex.native.kernels import inline, kernel
from purex.native.structs import Struct

_SPANS = 32
_LEVEL = 1e-4  # of each test at each boundary; neighbouring boundaries mostly agree
_POOLED = 8  # arms whose evidence is added up: with more, the bias of adaptive sampling adds up too


class Timeline(Struct):
    counts: Matrix  # a row for each span
    means: Matrix
    squares: Matrix
    span: int
    filled: float
    width: float
    total: float


def new_timeline(n_arms: int) -> Timeline:
    counts, means, squares = np.zeros((3, _SPANS, n_arms))
    return Timeline(counts=counts, means=means, squares=squares, width=1.0)


@inline
def _pool(t: Timeline, span: int, arm: int, count: float, mean: float, squares: float) -> None:
    before, gap = t.counts[span, arm], mean - t.means[span, arm]
    share = count / (before + count)
    t.counts[span, arm] += count
    t.means[span, arm] += share * gap
    t.squares[span, arm] += squares + gap * gap * before * share


@kernel
def note(t: Timeline, arm: int, count: float, mean: float, squares: float) -> None:
    """Add the next rewards in order of time."""
    if t.filled >= t.width:
        t.span, t.filled = t.span + 1, 0.0
    if t.span == _SPANS:
        for span in range(1, _SPANS):
            for k in range(t.counts.shape[1]):
                if t.counts[span, k] > 0.0:
                    _pool(t, span // 2, k, t.counts[span, k], t.means[span, k], t.squares[span, k])
                    t.counts[span, k] = t.means[span, k] = t.squares[span, k] = 0.0
        t.span, t.width = _SPANS // 2, t.total / (_SPANS // 2)
    _pool(t, t.span, arm, count, mean, squares)
    t.filled += count
    t.total += count


@kernel
def note_rows(t: Timeline, rows: Matrix) -> None:
    for i in range(len(rows)):
        note(t, int(rows[i, 0]), rows[i, 1], rows[i, 2], rows[i, 3])


def drift_warnings(t: Timeline, family: Family, names: Sequence[str]) -> tuple[str, ...]:
    """A sentence if the means seem to have changed; otherwise nothing."""
    from scipy.special import chdtri

    spans = [Totals(t.counts[i], t.means[i], t.squares[i]) for i in range(t.span + 1)]
    lates, early = [spans[-1]], spans[0]
    for span in spans[-2:0:-1]:
        lates.append(span.plus(lates[-1]))
    strongest, found = 1.0, None
    for span, late in zip(spans[1:], reversed(lates), strict=False):
        ratios, sizes = _ratios(family, early, late), np.minimum(early.counts, late.counts)
        if tested := np.count_nonzero(sizes):
            largest = np.argsort(-sizes, kind="stable")[: min(tested, _POOLED)]
            for arms, limit in (
                (largest, chdtri(len(largest), _LEVEL)),
                (np.array([ratios.argmax()]), chdtri(1, _LEVEL / (4 * tested))),
            ):
                if (strength := 2 * ratios[arms].sum() / limit) > strongest:
                    strongest, found = strength, (arms[ratios[arms].argmax()], early, late)
        early = early.plus(span)
    if found is None:
        return ()
    arm, early, late = found
    digits = next((d for d in range(3, 17) if _differ(early.means[arm], late.means[arm], d)), 17)
    return (
        f"The means seem to drift over time: arm {names[arm]} averaged "
        f"{early.means[arm]:.{digits}g} in its first {early.counts[arm]:,.0f} rewards and "
        f"{late.means[arm]:.{digits}g} in the other {late.counts[arm]:,.0f}. The guarantee holds "
        "only for unchanging means.",
    )


def _differ(first: float, second: float, digits: int) -> bool:
    return f"{first:.{digits}g}" != f"{second:.{digits}g}"


def _ratios(family: Family, early: Totals, late: Totals) -> Floats:
    """Each arm's log-likelihood ratio of two means against one."""
    whole, both = early.plus(late), (early.counts > 0) & (late.counts > 0)
    with np.errstate(all="ignore"):
        if family.estimates_variance:
            within = early.squares + late.squares
            both &= (within > 0) & (np.minimum(early.counts, late.counts) >= 5)
            ratios = (whole.counts - 3) / 2 * np.log(whole.squares / within)
        else:
            usable = whole.means[whole.counts.argmax()]  # stands in for an arm with no rewards
            first, second, mean = (np.where(both, t.means, usable) for t in (early, late, whole))
            ratios = early.counts * family.divergence(first, mean)
            ratios += late.counts * family.divergence(second, mean)
    return np.where(both & np.isfinite(ratios), ratios, 0.0)
