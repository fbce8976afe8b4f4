"""Scores of shared items that are in hand before the first ticket: a partly filled table."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from purex.arrays import Floats, Ints, as_count, as_flag, brief
from purex.errors import InputError
from purex.estimation.totals import check_rewards
from purex.evidence.item_monitor import window_of
from purex.families.mixed import capped
from purex.live.config import ExperimentConfig
from purex.live.earlier import index_of
from purex.live.items.shared import MOST_ITEMS, SharedItems
from purex.live.items.shuffle import Shuffle, draw
from purex.storage.events import KNOWN, EventFields

# Filled items are taken to lie in stretches of the list if neighbours are more alike, in how full
# they are, than this many standard errors allow.
_MOST_CLUSTERING = 3.0
# Finding an item's place means drawing the shuffle that far, which for this many takes seconds.
_MOST_ITEMS_TO_SEARCH = 2_000_000


@dataclass(frozen=True, eq=False)
class InHand:
    """The arm, the item's index and the score of each filled cell."""

    arms: Ints
    indices: Ints
    scores: Floats
    #: Whether the filled items are as good as a random sample, so that they may come first.
    at_random: bool

    @classmethod
    def of_events(cls, events: np.ndarray) -> InHand:
        return cls(events["arm"], events["number"], events["value"], bool(events["squares"][0]))

    def events(self) -> list[EventFields]:
        cells = zip(self.arms.tolist(), self.indices.tolist(), self.scores.tolist(), strict=True)
        return [(KNOWN, arm, index, score, float(self.at_random)) for arm, index, score in cells]

    def shuffle(self, count: int | None, seed: int) -> Shuffle:
        """The order of the items. Only if they were filled at random do the fullest come first."""
        if count is None or not self.at_random:
            return Shuffle(count, seed)
        indices, cells = (each.tolist() for each in np.unique(self.indices, return_counts=True))
        rank = {
            index: (-n, draw(seed, -1 - index)) for index, n in zip(indices, cells, strict=True)
        }
        return Shuffle(count, seed, sorted(indices, key=rank.__getitem__))


def scores_in_hand(config: ExperimentConfig, table: Any, at_random: Any) -> InHand:
    """The cells for the arguments of `Experiment.add_scores`, if all are acceptable."""
    items = config.shared
    if items is None:
        raise InputError(
            "Scores of items need an experiment with items=. For other earlier rewards, use add."
        )
    read = _from_mapping if isinstance(table, Mapping) else _from_table
    arms, indices, scores = read(table, config, items)
    scores = capped(config.structure.family, arms, scores)
    if at_random is None:
        at_random = not _lie_in_stretches(indices, items.count)
    in_hand = InHand(arms, indices, scores, as_flag("at_random", at_random))
    check_in_hand(config, in_hand)
    if len(scores) and not in_hand.at_random and (items.count or 0) > _MOST_ITEMS_TO_SEARCH:
        raise InputError(
            "Scores in hand that are not of a random sample must be found in the shuffle, which "
            f"can be done for at most {_MOST_ITEMS_TO_SEARCH:,} items; got {items.count:,}. Use "
            "fewer items, or leave the scores out. If they are as good as random, say so."
        )
    return in_hand


def check_in_hand(config: ExperimentConfig, in_hand: InHand) -> None:
    """Refuse a cell that does not exist or comes twice, and a score that its arm cannot have."""
    assert config.shared is not None
    names, indices = config.catalog.printable_names, in_hand.indices
    if ((indices < 0) | (indices >= (config.shared.count or math.inf))).any():
        raise InputError("A score is of an item that does not exist.")
    window = window_of(config.structure.n_arms)
    if config.shared.count is None and (indices >= window).any():
        raise InputError(
            f"Endless items are walked from 0 up, and scores in hand must be of the first "
            f"{window:,}; got item {indices.max()}. Number them from 0, or give a list as items."
        )
    if len(np.unique(indices * len(names) + in_hand.arms)) < len(indices):
        raise InputError("An arm has two scores for one item.")
    try:
        check_rewards(config.structure.family, names, in_hand.arms, in_hand.scores)
    except InputError:
        for _, arm, index, score, _ in in_hand.events():
            _checked(config, arm, index, score)
        raise


def _checked(config: ExperimentConfig, arm: int, index: int, score: Any) -> float:
    try:
        return config.catalog.checked_reward(arm, score)
    except InputError as error:
        raise InputError(f"Item {index}: {error} Nothing was recorded.") from None


def _from_mapping(
    table: Mapping[Any, Any], config: ExperimentConfig, items: SharedItems
) -> tuple[Ints, Ints, Floats]:
    """The cells of a mapping from (arm, item's index) to a score."""
    arms, indices, scores = [], [], []
    last = (items.count or MOST_ITEMS) - 1
    for key, score in table.items():
        if not (isinstance(key, tuple) and len(key) == 2):
            raise InputError(f"A key of the scores is (arm, item's index); got {brief(key)}.")
        arm, index = index_of(key[0], config.arms), as_count("An item's index", key[1], 0, last)
        if score is not None and score == score:
            arms.append(arm)
            indices.append(index)
            scores.append(_checked(config, arm, index, score))
    return np.array(arms, dtype=np.int64), np.array(indices, dtype=np.int64), np.array(scores)


def _from_table(
    table: Any, config: ExperimentConfig, items: SharedItems
) -> tuple[Ints, Ints, Floats]:
    """The cells of a table with a row for each item, and a column for each arm."""
    try:
        cells = np.asarray(table, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("Scores must be a table of numbers, with NaN or None for a gap.") from None
    columns = list(getattr(table, "columns", range(len(config.arms))))
    if cells.ndim != 2 or cells.shape != (items.count or len(cells), len(columns)):
        raise InputError(
            f"The table of scores needs a row for each item and a column for each arm, so "
            f"{items.count or 'any number'} by {len(columns)}; its shape is {cells.shape}."
        )
    arm_of = np.array([index_of(name, config.arms) for name in columns])
    rows, places = np.nonzero(~np.isnan(cells))
    return arm_of[places], _indices_of_rows(table, items, len(cells))[rows], cells[rows, places]


def _indices_of_rows(table: Any, items: SharedItems, n_rows: int) -> Ints:
    """Each row's item. A data frame's index must list the items, or else their indices."""
    if not (hasattr(table, "columns") and hasattr(table, "index")):
        return np.arange(n_rows)
    labels = list(table.index)
    try:
        index_by_item = {items.at(index): index for index in range(n_rows)}
    except TypeError:
        index_by_item = {}
    if len(index_by_item) == n_rows and set(labels) == index_by_item.keys():
        return np.array([index_by_item[label] for label in labels], dtype=np.int64)
    end = items.count or MOST_ITEMS
    are_indices = all(
        isinstance(label, numbers.Integral) and 0 <= int(label) < end for label in labels
    )
    if are_indices and len(set(labels)) == n_rows:
        return np.array(labels, dtype=np.int64)
    if index_by_item and labels == [items.at(index) for index in range(n_rows)]:
        # Some items are equal, so only their order tells them apart.
        return np.arange(n_rows)
    raise InputError(
        f"The data frame's index, {brief(labels)}, lists neither the items nor their indices, each "
        "once. If its rows are in the order of the items, give frame.reset_index(drop=True)."
    )


def _lie_in_stretches(indices: Ints, count: int | None) -> bool:
    """Whether the fuller items are bunched in the list, as when a run through it was cut short."""
    if count is None or not len(indices):
        return False
    filled, cells = np.unique(indices, return_counts=True)
    cells = cells.astype(np.float64)
    centre = cells.sum() ** 2 / count
    spread = cells @ cells - centre
    neighbours = (cells[:-1] * cells[1:])[np.diff(filled) == 1].sum() - centre
    return bool(spread > 0 and neighbours / spread * math.sqrt(count) > _MOST_CLUSTERING)
