"""The scores that have come, by arm and position.

A run keeps them in pages, which are made as they are needed. A finished table with gaps is kept as
one sorted list for each arm. Either way, memory goes with the scores and not with the table.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from purex.arrays import Floats, Ints, IntTable, Matrix, ints
from purex.errors import InputError
from purex.estimation.tally import Tally, clear_tally, record
from purex.families import Family
from purex.native.kernels import inline, kernel
from purex.native.pacing import expect_a_large_job
from purex.native.structs import Struct

PAGE = 64
# More scores than this, in one call of a kernel, are worth compiling for.
_MOST_SCORES_INTERPRETED = 10_000


class Scores(Struct):
    # Only the positions from `first` up to `end` are kept. Endless items move this window on.
    first: int
    end: int
    depth: Ints  # Each arm has every score of the window before this position.
    walked: Tally  # Of the scores that `depth` has passed.

    # Page 0 is empty, and stands for each page that has not been made. NaN is a missing score.
    page_of: IntTable
    pages: Matrix
    n_pages: int

    # With gaps, arm k has the entries of the two lists from starts[k] up to starts[k + 1].
    has_gaps: bool
    starts: Ints
    positions: Ints
    values: Floats


def new_scores(walked: Tally, end: int) -> Scores:
    scores = Scores(walked=walked, depth=ints(len(walked.counts)))
    forget_scores(scores, 0, end)
    return scores


def forget_scores(scores: Scores, first: int, end: int) -> None:
    """Begin an empty window."""
    scores.first, scores.end = first, end
    scores.depth[:] = first
    scores.page_of = ints(len(scores.depth), 1)
    scores.pages = np.full((2, PAGE), np.nan)
    scores.n_pages = 1
    scores.has_gaps = False
    if first == 0:
        clear_tally(scores.walked)


def expect_scores(count: float) -> None:
    """Say that a kernel is about to go through so many scores, which may be worth compiling for."""
    if count > _MOST_SCORES_INTERPRETED:
        expect_a_large_job()


def checked_cells(
    scores: Scores, family: Family, arms: Any, positions: Any, values: Any
) -> tuple[Ints, Ints, Floats]:
    """Some cells as arrays. Kernels do not check their indices, so these are checked here."""
    arms, positions = (np.ascontiguousarray(each, np.int64) for each in (arms, positions))
    values = np.ascontiguousarray(values, np.float64)
    if not (arms.ndim == 1 and arms.shape == positions.shape == values.shape):
        raise InputError("Each score needs one arm and one item.")
    expect_scores(len(values))
    n_arms, end = len(scores.depth), scores.end
    if ((arms < 0) | (arms >= n_arms) | (positions < 0) | (positions >= end)).any():
        raise InputError(
            f"Scores must be of the arms 0 to {n_arms - 1}, on the items 0 to {end - 1}."
        )
    lows, highs = scores.walked.family.lows, scores.walked.family.highs
    is_fit = np.isfinite(values) & (lows[arms] <= values) & (values <= highs[arms])
    if not is_fit.all():
        arm, score = int(arms[is_fit.argmin()]), values[is_fit.argmin()]
        raise InputError(
            f"Arm {arm} has the score {score:g}, which {family.of_arm(arm)!r} does not allow."
        )
    return arms, positions, values


def make_room(scores: Scores, position: int, n_new_pages: int) -> None:
    """See to it that scores up to this position can be kept, on so many new pages."""
    columns = (min(position, scores.end - 1) - scores.first) // PAGE + 1
    if (more := columns - scores.page_of.shape[1]) > 0:
        spare = min(columns // 2, (scores.end - 1 - scores.first) // PAGE + 1 - columns)
        scores.page_of = np.pad(scores.page_of, ((0, 0), (0, more + spare)))
    if (more := scores.n_pages + n_new_pages - len(scores.pages)) > 0:
        added = ((0, more + len(scores.pages) // 2), (0, 0))
        scores.pages = np.pad(scores.pages, added, constant_values=np.nan)


@inline
def has_room(scores: Scores, position: int, n_new_pages: int) -> bool:
    column = (min(position, scores.end - 1) - scores.first) // PAGE
    has_pages = scores.n_pages + n_new_pages <= len(scores.pages)
    return bool(has_pages and column < scores.page_of.shape[1])


@inline
def score_at(scores: Scores, arm: int, position: int) -> float:
    """The score at a position of the window; NaN if it has not come."""
    column, place = (position - scores.first) // PAGE, (position - scores.first) % PAGE
    if column >= scores.page_of.shape[1]:
        return math.nan
    return float(scores.pages[scores.page_of[arm, column], place])


@kernel
def keep(scores: Scores, arm: int, position: int, score: float) -> None:
    """Keep a score, for which there must be room. A cell's first score stands."""
    if not scores.first <= position < scores.end or not math.isnan(score_at(scores, arm, position)):
        return
    column, place = (position - scores.first) // PAGE, (position - scores.first) % PAGE
    if scores.page_of[arm, column] == 0:
        scores.page_of[arm, column] = scores.n_pages
        scores.n_pages += 1
    scores.pages[scores.page_of[arm, column], place] = score
    while scores.depth[arm] < scores.end:
        following = score_at(scores, arm, scores.depth[arm])
        if math.isnan(following):
            break
        record(scores.walked, arm, 1.0, following, 0.0)
        scores.depth[arm] += 1


@kernel
def keep_all(
    scores: Scores, tally: Tally, arms: Ints, positions: Ints, values: Floats, start: int
) -> int:
    """Keep and tally the new scores from `start` on. Returns where it ran out of room or scores."""
    for i in range(start, len(arms)):
        if not has_room(scores, positions[i], 1):
            return i
        is_inside = scores.first <= positions[i] < scores.end
        if is_inside and math.isnan(score_at(scores, arms[i], positions[i])):
            record(tally, arms[i], 1.0, values[i], 0.0)
            keep(scores, arms[i], positions[i], values[i])
    return len(arms)


def hold_table(scores: Scores, arms: Ints, positions: Ints, values: Floats) -> None:
    """Hold a finished table, whose cells are sorted by arm and then by position."""
    scores.has_gaps = True
    scores.starts = np.searchsorted(arms, np.arange(len(scores.depth) + 1))
    scores.positions, scores.values = positions, values
    scores.depth[:] = scores.end


@kernel
def tally_table(scores: Scores, tally: Tally) -> None:
    for arm in range(len(scores.depth)):
        for i in range(scores.starts[arm], scores.starts[arm + 1]):
            record(tally, arm, 1.0, scores.values[i], 0.0)


def walk_of(scores: Scores, arm: int) -> Floats:
    """An arm's scores in the window, as far as its depth. There must be no gaps."""
    length = scores.depth[arm] - scores.first
    return np.asarray(scores.pages[scores.page_of[arm, : length // PAGE + 1]].ravel()[:length])


def cells_of(scores: Scores) -> tuple[Ints, Ints, Floats]:
    """The arm, position and score of each cell up to its arm's depth, for `hold_table`."""
    arms = np.arange(len(scores.depth))
    if scores.has_gaps:
        return np.repeat(arms, np.diff(scores.starts)), scores.positions, scores.values
    return (
        np.repeat(arms, scores.depth - scores.first),
        np.concatenate([np.arange(scores.first, depth) for depth in scores.depth]),
        np.concatenate([walk_of(scores, arm) for arm in range(len(arms))]),
    )
