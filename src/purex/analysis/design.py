"""What a table's ids, dates and gaps say about how its arms may be compared.

The choice rests on the layout of the table, and never on which comparison would give a verdict.
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from purex import limits
from purex.arrays import Matrix
from purex.engine.diagnostics import Sign
from purex.engine.diagnostics.sides import side_signs
from purex.errors import InputError
from purex.estimation.repeats import rests_on_a_handful
from purex.evidence.periods import obstacle_to_periods
from purex.families import Bernoulli, Bounded, Gaussian
from purex.files.tables import Dataset
from purex.stopping.paired.obstacles import obstacle as obstacle_to_pairing
from purex.structure import Structure, defines_method

# Arms are compared on shared ids if at least this share of their rewards are of such ids. The rows
# of a wide table are meant to be shared, but in a log a few users may merely have strayed.
_LEAST_SHARED = {"wide": 0.1, "log": 0.5}
# Shorter columns than this may be in order by chance.
_FEWEST_SORTED = 8
# The split has changed if an arm's share of some period is this many standard errors off.
_SPLIT_ERRORS = 5
# It has also changed if an arm's share follows the periods' means by this many.
_TREND_ERRORS = 4
_MOST_NAMED = 6
_NAMED_RULE = "a stopping rule was named"


@dataclass
class Design:
    """How to compare the arms of one test, and what the user must be told of that."""

    #: The rewards to test, with any repeats of an id averaged.
    data: Dataset
    is_averaged: bool = False
    is_paired: bool = False
    is_by_period: bool = False
    #: Whether the comparison is too unsound to give a verdict.
    is_withheld: bool = False
    notes: list[str] = field(default_factory=list)
    signs: list[Sign] = field(default_factory=list)

    def warn(self, warning: str, failure: str = "") -> None:
        self.signs.append(Sign(failure, warning))


def design_of(data: Dataset, structure: Structure, names_rule: bool, about: str | None) -> Design:
    """The soundest comparison. Under a named stopping rule it is pooled, with warnings."""
    design = Design(data)
    if data.row_sides is not None:
        assert data.row_arms is not None and data.row_rewards is not None
        design.signs += side_signs(data.row_arms, data.row_rewards, data.row_sides)
    unpaired = "the table has no ids that the arms share"
    if data.row_units is not None and not defines_method(structure, "actions"):
        _average_repeats(design, structure, names_rule)
        if data.items is None:
            unpaired = _pair(design, structure, names_rule, about) or unpaired
    if about == "items" and not design.is_paired:
        raise InputError(f"A verdict about the items needs them to be paired, but {unpaired}.")
    if data.periods is not None and len(data.periods) > 1:
        if design.is_paired:
            _warn_of_other_dates(design, data)
        else:
            _stratify(design, structure, names_rule)
    return design


def _average_repeats(design: Design, structure: Structure, names_rule: bool) -> None:
    """Count each id once on each arm, since its rewards are not independent."""
    data = design.data
    merged = data.one_for_each_unit()
    if merged is data:
        return
    seen = (
        f"Ids recur: the {data.counts.sum():,} rewards are of only {merged.counts.sum():,} "
        "different pairs of an id and an arm."
    )
    way_out = "If the rows of one id are unrelated, say so with --columns ignore=NAME."
    if data.items is not None:
        # Each duel is a judgement of its own, and the verdict still holds for these ids.
        design.warn(f"{seen} So the verdict is about these ids, and may not carry over to others.")
    elif names_rule or not isinstance(structure.family, Bernoulli | Bounded | Gaussian):
        remedy = "Leave out --stopping" if names_rule else "Use --family bounded or gaussian"
        design.warn(
            f"{seen} The guarantee needs independent rewards. {remedy}, and each id will count "
            f"once. {way_out}",
            "the rewards of one id are not independent",
        )
    else:
        design.data, design.is_averaged = merged, True
        design.notes.append(f"{seen} Each such pair counts once, with its mean. {way_out}")


def _pair(design: Design, structure: Structure, names_rule: bool, about: str | None) -> str:
    """Compare the arms on the ids that they share, if that can be done. If not, say why not."""
    data = design.data.one_for_each_unit()
    assert data.row_units is not None and data.row_arms is not None
    arms_of_unit = np.bincount(data.row_units)
    n_shared = np.count_nonzero(arms_of_unit > 1)
    if not n_shared:
        return ""
    is_whole = arms_of_unit[arms_of_unit > 0].min() == np.count_nonzero(data.counts)
    # The means over a whole table do not depend on which scores share a row.
    is_exact = is_whole and about == "items"
    if not is_exact and (reason := _why_rows_are_not_items(data, is_whole)):
        design.notes.append(f"The rows were not taken for shared items, since {reason}.")
        return reason

    # The arm with the most rewards may well have many that no other shares.
    of_others = data.row_arms != data.counts.argmax()
    shared = np.mean(arms_of_unit[data.row_units[of_others]] > 1)
    is_wide = data.layout == "wide"
    seen = (
        f"Each of {n_shared:,} rows was taken for one item, scored on several arms"
        if is_wide
        else f"The same ids are in {'both' if len(data.arms) == 2 else 'several'} arms "
        f"({n_shared:,} of {len(arms_of_unit):,})"
    )
    if shared < _LEAST_SHARED[data.layout]:
        reason = "too few of the ids are shared"
    elif structure.family.estimates_variance and _has_sparse_arm(data):
        # Its differences from another arm would hide that, and pass for normal.
        reason = "some arm's rewards are nearly all the same"
    else:
        reason = _NAMED_RULE if names_rule else obstacle_to_pairing(structure).rstrip(".")
    if not reason:
        design.is_paired = True
        design.notes.append(f"{seen}, so the arms are paired: compared on the items they share.")
        if not is_whole:
            design.notes.append(_means_on_shared(data, arms_of_unit == len(data.arms)))
    elif is_whole:
        design.notes.append(f"{seen}. But the arms are taken as independent, not paired: {reason}.")
    else:
        design.warn(
            f"{seen}, but the arms are not paired: {reason}. Each mean is over that arm's own "
            "ids, so an arm may lead only because it had the easier ones."
        )
    return reason


def _has_sparse_arm(data: Dataset) -> bool:
    assert data.row_arms is not None and data.row_rewards is not None
    order = np.argsort(data.row_arms, kind="stable")
    return any(
        rests_on_a_handful(float(len(own)), float(np.unique(own, return_counts=True)[1].max()))
        for own in np.split(data.row_rewards[order], np.cumsum(data.counts)[:-1])
        if len(own) > 1
    )


def _means_on_shared(data: Dataset, is_complete: NDArray[np.bool_]) -> str:
    """A note that the arms' own means are not what was compared, with means that can be."""
    assert data.row_arms is not None and data.row_rewards is not None
    note = "Each arm's mean is over its own items, so the means cannot be compared."
    if not (size := np.count_nonzero(is_complete)):
        return note
    means = np.bincount(data.row_arms, data.row_rewards * is_complete[data.row_units]) / size
    shown = [f"{data.arms[arm]} {means[arm]:.3g}" for arm in np.argsort(-means)[:_MOST_NAMED]]
    more = ", ..." * (len(means) > _MOST_NAMED)
    return f"{note} On the {size:,} that all the arms share, they are: {', '.join(shown)}{more}."


def _why_rows_are_not_items(data: Dataset, is_whole: bool) -> str:
    """A sign that each arm's rewards were listed on their own, or an empty text."""
    assert data.row_units is not None and data.row_arms is not None
    assert data.row_rewards is not None
    order = np.lexsort((data.row_units, data.row_arms))
    ends = np.cumsum(data.counts)[data.counts > 0]
    has_ids = data.layout == "log" or data.units is not None
    last_rows = data.row_units[order[ends - 1]]
    if not (has_ids or is_whole) and np.array_equal(last_rows + 1, data.counts[data.counts > 0]):
        return "they have no ids, and the columns are lists of different lengths"
    # Sorted columns would agree row by row, and so seem to differ with hardly any noise.
    orders = [order]
    if data.units is not None and all(unit.isdecimal() for unit in data.units):
        # A running id keeps the order that it was given in, however the rows were moved since.
        numbers = np.array([float(unit) for unit in data.units])
        orders.append(np.lexsort((numbers[data.row_units], data.row_arms)))
    for rows in orders:
        if sum(_is_sorted(data, own) for own in np.split(rows, ends[:-1])) > 1:
            return "the scores of each arm are sorted"
    return ""


def _is_sorted(data: Dataset, rows: NDArray[np.intp]) -> bool:
    """Whether the rewards of these rows vary, and are in order throughout or within each period."""
    assert data.row_rewards is not None
    tried = [np.diff(data.row_rewards[rows])]
    if data.row_periods is not None:
        tried.append(tried[0][np.diff(data.row_periods[rows]) == 0])
    return any(
        len(steps) + 1 >= _FEWEST_SORTED and steps.any() and (steps.min() >= 0 or steps.max() <= 0)
        for steps in tried
    )


def _warn_of_other_dates(design: Design, data: Dataset) -> None:
    """Pairing allows for a date only if the arms had the item on the same one."""
    if data.row_periods is None:
        return
    assert data.row_units is not None and data.row_arms is not None
    n_arms = len(data.arms)
    keys = data.row_units.astype(np.int64) * n_arms + data.row_arms
    cells, cell_of_row = np.unique(keys, return_inverse=True)
    dates = np.bincount(cell_of_row, data.row_periods) / np.bincount(cell_of_row)
    units = cells // n_arms
    is_apart = (np.diff(units) == 0) & (np.diff(dates) != 0)
    if n_apart := len(np.unique(units[1:][is_apart])):
        design.warn(
            f"The arms had {n_apart:,} of the shared items in different periods, which pairing "
            "does not allow for. An arm may lead only because it had the better periods."
        )


def _stratify(design: Design, structure: Structure, names_rule: bool) -> None:
    """Compare the arms within periods, if that can be done. If not, warn where it matters."""
    data = design.data
    assert data.periods is not None
    if len(data.periods) > limits.MAX_PERIODS or len(data.arms) > limits.MAX_PERIOD_ARMS:
        design.warn("The periods were pooled, since there are too many to compare within them.")
        return
    counts, means, _ = data.period_totals()
    if (np.count_nonzero(counts, axis=1) < 2).all():
        design.warn(
            "No period has two arms, so the periods were pooled. An arm may lead only because it "
            "had the better periods."
        )
        return
    reason = _NAMED_RULE if names_rule else obstacle_to_periods(structure)
    if not reason:
        design.is_by_period = True
        notes = (note for note in data.notes if "added up" not in note)
        design.data = dataclasses.replace(data, notes=tuple(notes))
        design.notes.append(f"The arms are compared within each of {len(counts):,} periods.")
        return
    pooled = f"The periods were pooled, and the arms not compared within them: {reason}."
    if _split_changes(counts, means):
        design.is_withheld = not names_rule
        if names_rule:
            remedy = "Leave out --stopping."
        elif structure.family.estimates_variance:
            remedy = (
                "So there is no verdict. To compare within periods, give the rewards' range with "
                "--family bounded --low L --high H, or their variance within a period with "
                "--family gaussian --variances V."
            )
        else:
            remedy = "So there is no verdict. Analyse a stretch in which the split stays the same."
        design.warn(
            f"{pooled} The split changes, so an arm may lead only for its better periods. {remedy}",
            "the split changes between pooled periods",
        )
    else:
        design.notes.append(pooled)


def _split_changes(counts: Matrix, means: Matrix) -> bool:
    """Whether some arm's share jumps in one period, or creeps up and down with the means."""
    sizes = counts.sum(axis=1)
    expected = np.outer(sizes, counts.sum(axis=0)) / sizes.sum()
    if (np.abs(counts - expected) > _SPLIT_ERRORS * np.sqrt(expected)).any():
        return True
    # Each period's level is taken from the arms' own means, so their differences play no part.
    own = (counts * means).sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    levels = (counts * (means - own)).sum(axis=1) / np.maximum(sizes, 1)
    variances = levels**2 @ expected * (1 - counts.sum(axis=0) / sizes.sum())
    return bool((np.abs(levels @ (counts - expected)) > _TREND_ERRORS * np.sqrt(variances)).any())
