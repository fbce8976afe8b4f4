"""A row for each item, where the arms are the items' duels or their objectives."""

from __future__ import annotations

from typing import Any

import numpy as np

from purex.arrays import Floats, IntTable
from purex.engine.standings.ratings import Ratings
from purex.evidence.podium import indices_in
from purex.report.text_tables import TextTable
from purex.report.verdict.finding import CHOSEN, LEADER, Finding
from purex.structure import JOINS, OBJECTIVES, link_of

WIN_RATES_CAPTION = (
    "A tie counts as half a win. Win rates depend on whom each item met, so the verdict does not "
    "rest on them."
)
_RATINGS_CAPTION = (
    "Elo is the Bradley-Terry rating, where the average item has 1,000, and s.e. is its "
    "approximate standard error. If that model is true, all the intervals hold together at all "
    "times."
)
_APART_CAPTION = (
    "The comparisons do not connect. Items of different groups never met, even through others, so "
    "their ratings cannot be compared."
)


def duel_caption(finding: Finding) -> str:
    """What the columns of `duel_table` mean."""
    if (ratings := finding.result.ratings) is None:
        return WIN_RATES_CAPTION
    apart = [_APART_CAPTION] if _are_apart(ratings) else []
    return " ".join([_RATINGS_CAPTION, *apart, WIN_RATES_CAPTION])


def top_rating(finding: Finding) -> str:
    """A line on the item with the highest rating, unless the answer names it already."""
    result = finding.result
    if not finding.has_duels or result.ratings is None or _are_apart(result.ratings):
        return ""
    assert finding.items is not None
    best, elo = duel_order(finding)[0], result.ratings.elo().values
    is_named = best in items_in_answer(finding) and not unmet_favourite(finding)
    if is_named or link_of(finding.structure) or (elo > elo[best] - 0.5).sum() > 1:
        return ""
    return (
        f"{finding.items[best]} leads the Bradley-Terry ratings, at {elo[best]:,.0f} Elo. The "
        "structure 'bradley-terry' tests that lead."
    )


def _are_apart(ratings: Ratings) -> bool:
    """Whether some items that have had duels are joined by no chain of them."""
    return bool(np.ptp(ratings.groups[np.isfinite(ratings.values)]))


def _rating_columns(ratings: Ratings) -> dict[str, list[str]]:
    """The columns on ratings by their headings, with a cell for each item."""

    def points(value: float) -> str:
        return "-" if np.isnan(value) else f"{value:,.0f}"

    elo = ratings.elo()
    columns = {
        "Elo": [points(value) for value in elo.values],
        "s.e.": [points(error) for error in elo.standard_errors],
    }
    if _are_apart(ratings):
        places = np.unique(ratings.groups, return_inverse=True)[1]
        return columns | {"group": [str(place + 1) for place in places]}
    ends = [
        f"{points(low)} to {points(high)}" if np.isfinite([low, high]).any() else "-"
        for low, high in elo.intervals
    ]
    return columns | {"interval": ends}


def items_in_answer(finding: Finding) -> list[int]:
    """The items that the answer names, if it is an item or a collection of them."""
    if not finding.result.counts.any():
        return []
    return indices_in(finding.result.answer, len(finding.items or ())) or []


def win_rates(finding: Finding) -> Floats:
    """The share of its duels that each item has won; NaN for an item with none."""
    result = finding.result
    family = finding.structure.family
    first_item_share = (np.nan_to_num(result.means) - family.low) / (family.high - family.low)
    wins = _by_item(
        finding, result.counts * first_item_share, result.counts * (1 - first_item_share)
    )
    duels = _by_item(finding, result.counts, result.counts)
    return wins / np.where(duels > 0, duels, np.nan)


def unmet_favourite(finding: Finding) -> tuple[int, int] | None:
    """The item with the highest win rate and a leader that never met it, if it is no leader."""
    if not finding.has_duels or finding.result.decided or not (leaders := items_in_answer(finding)):
        return None
    if link_of(finding.structure):  # The model compares items that never met.
        return None
    rates = np.nan_to_num(win_rates(finding), nan=-1.0)
    favourite = int(rates.argmax())
    if rates[leaders].max() == rates[favourite]:
        return None
    pairs = np.column_stack(np.triu_indices(len(rates), 1))[finding.result.counts > 0]
    met = pairs[(pairs == favourite).any(axis=1)]
    return next(((favourite, leader) for leader in leaders if leader not in met), None)


def _by_item(finding: Finding, to_first: Any, to_second: Any) -> Floats:
    """Each item's total, given what each pair adds to its first item and to its second."""
    n_items = len(finding.items or ())
    first, second = np.triu_indices(n_items, 1)
    totals = np.bincount(first, to_first, n_items) + np.bincount(second, to_second, n_items)
    return totals.astype(np.float64)


def duel_order(finding: Finding) -> list[int]:
    """The items from the highest rating down; or, if there are no ratings, by win rate."""
    ratings = finding.result.ratings
    scores = win_rates(finding) if ratings is None else ratings.values.round(9)
    return list(np.argsort(-scores, kind="stable").tolist())


def duel_table(finding: Finding) -> TextTable:
    """A row for each item of the duels, in `duel_order`."""
    assert finding.items is not None
    counts = finding.result.counts
    duels = _by_item(finding, counts, counts)
    opponents = _by_item(finding, counts > 0, counts > 0)
    rates = win_rates(finding)
    leaders = set() if unmet_favourite(finding) else set(items_in_answer(finding))
    mark = CHOSEN if finding.result.decided else LEADER
    rated = {} if finding.result.ratings is None else _rating_columns(finding.result.ratings)
    rows = [
        [
            finding.items[item],
            mark if item in leaders else "",
            f"{rates[item]:.1%}" if duels[item] else "-",
            f"{duels[item]:,.0f}",
            f"{opponents[item]:,.0f}",
            *(column[item] for column in rated.values()),
        ]
        for item in duel_order(finding)
    ]
    return TextTable(["item", "status", "win rate", "duels", "opponents", *rated], rows, left=2)


def arms_by_item(finding: Finding) -> IntTable:
    """The arms, as a row for each item and a column for each objective."""
    return np.arange(len(finding.arms)).reshape(len(finding.items or ()), -1)


def objective_names(finding: Finding) -> list[str]:
    """What each objective is called in the names of the first item's arms."""
    assert finding.items is not None
    prefix = finding.items[0] + JOINS[OBJECTIVES]
    return [
        name.removeprefix(prefix) if name.startswith(prefix) else f"objective {place}"
        for place, name in enumerate(finding.arms[: len(finding.arms) // len(finding.items)])
    ]


def objective_table(finding: Finding, most_rows: int) -> TextTable:
    """A row for each item with its mean in each objective. Those of the answer come first."""
    assert finding.items is not None
    result = finding.result
    arms = arms_by_item(finding)
    is_named = np.isin(np.arange(len(arms)), items_in_answer(finding))
    mark = CHOSEN if result.decided else LEADER
    rows = [
        [
            finding.items[item],
            mark if is_named[item] else "",
            *(finding.numbers.mean(result.means[arm], arm) for arm in arms[item]),
        ]
        for item in np.lexsort((-result.means[arms[:, 0]], ~is_named))[:most_rows]
    ]
    return TextTable(["item", "status", *objective_names(finding)], rows, left=2)
