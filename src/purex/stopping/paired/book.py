"""Opening the accounts, and making room for them."""

from __future__ import annotations

import math

import numpy as np

from purex.arrays import Ints, ints
from purex.errors import InputError
from purex.families import Family
from purex.stopping.paired.accounts import BOUND, WIDTH, WIDTH_WITH_REPEATS, Accounts, open_accounts
from purex.stopping.paired.affine import Row
from purex.stopping.paired.items import ITEMS, Items
from purex.stopping.paired.laws import BOUNDED, UNKNOWN_SPREAD, new_laws
from purex.stopping.paired.scores import Scores
from purex.stopping.paired.stakes import first_parts, stake_odds


class AccountBook:
    """Opens each inequality's account once, whichever answers it serves."""

    def __init__(self, family: Family, scores: Scores, items: Items) -> None:
        laws = new_laws(family, len(scores.depth))
        counts_repeats = (laws.kinds == UNKNOWN_SPREAD).any()
        n_items = items.count if items.about == ITEMS else math.inf
        self.accounts = Accounts(
            scores=scores,
            laws=laws,
            n_items=n_items,
            odds=stake_odds(),
            # For the population they must not depend on the count, since a table may grow.
            first_parts=first_parts(n_items),
            keeps_peaks=True,
            start=ints(1),
            state=np.zeros((0, WIDTH_WITH_REPEATS if counts_repeats else WIDTH)),
            cursors=ints(len(scores.depth)),
        )
        self._index: dict[Row, int] = {}
        self._mixes_kinds = len(np.unique(self.accounts.laws.kinds)) > 1

    def indices(self, rows: list[Row]) -> Ints:
        """The account of each of these inequalities."""
        if fresh := list(dict.fromkeys(row for row in rows if row not in self._index)):
            self._open(fresh)
        return np.array([self._index[row] for row in rows], dtype=np.int64)

    def _open(self, rows: list[Row]) -> None:
        if self._mixes_kinds:
            self._require_one_law(rows)
        accounts = self.accounts
        first, end = accounts.count, accounts.count + len(rows)
        used = accounts.start[first]
        ends = used + np.cumsum([len(arms) for arms, _, _ in rows])
        accounts.start = _with_room(accounts.start, end + 1)
        accounts.state = _with_room(accounts.state, end)
        accounts.arms = _with_room(accounts.arms, ends[-1])
        accounts.weights = _with_room(accounts.weights, ends[-1])
        accounts.start[first + 1 : end + 1] = ends
        accounts.arms[used : ends[-1]] = [arm for arms, _, _ in rows for arm in arms]
        accounts.weights[used : ends[-1]] = [each for _, weights, _ in rows for each in weights]
        accounts.state[first:end, BOUND] = [bound for _, _, bound in rows]
        open_accounts(accounts, first, end)
        accounts.count = end
        self._index.update(zip(rows, range(first, end), strict=True))

    def _require_one_law(self, rows: list[Row]) -> None:
        """Only bets on a known spread, about the population, serve a sum that is not normal."""
        accounts = self.accounts
        for arms, _, _ in rows:
            kinds = set(accounts.laws.kinds[list(arms)].tolist())
            needs_normal = UNKNOWN_SPREAD in kinds or accounts.n_items < math.inf
            if BOUNDED in kinds and len(kinds) > 1 and needs_normal:
                raise InputError(
                    "On shared items, a bounded arm can be compared with a Gaussian one only for "
                    f"about='population' and known variances; see the arms {list(arms)}. Give "
                    "them all Bounded families if they have limits."
                )


def _with_room(array: np.ndarray, length: int) -> np.ndarray:
    if len(array) >= length:
        return array
    larger = np.zeros((length + len(array) // 2, *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger
