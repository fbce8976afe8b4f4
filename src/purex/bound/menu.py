"""The actions over which T* is sought, and what each yields for its cost under the true means."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from purex.actions import Actions
from purex.actions.hooks import arms_of, best_action_of, chances_of, count_actions
from purex.arrays import Floats
from purex.errors import StructureError
from purex.structure import Structure

# Up to this many listed actions are all on the menu from the start.
_MOST_AT_ONCE = 500
# One gain beats another only by this fraction, which is far above their rounding.
_ROUNDING = 1e-11
# `best_action` is wrong if a known action gains more than its choice by this factor.
_CLEARLY_MORE = 1 + 1e-7


class Menu:
    """Some of the actions. The others join as they turn out to be worth it.

    Attributes
    ----------
    ids, costs
        The public index and the cost of each action on the menu.
    yields
        A sparse row for each: the rewards of each arm that a unit of cost is expected to give.
    n_covering
        The first this many reveal every arm that any action does.
    is_one_for_each_arm
        Whether action k reveals just arm k. All of them are then on the menu.
    """

    def __init__(self, structure: Structure, actions: Actions, means: Floats) -> None:
        self.n_arms = structure.n_arms
        self._structure = structure
        self._actions = actions
        self._means = means
        self._listed = None if actions.is_pool else self._yields_of_listed()
        self._is_whole = not actions.is_pool and (
            actions.reveal_own_arm or actions.count <= _MOST_AT_ONCE
        )
        if self._is_whole:
            self.ids = np.arange(actions.count, dtype=np.int64)
            self.costs = actions.cost
            self.yields: Any = self._listed
        else:
            self.ids = np.zeros(0, dtype=np.int64)
            self.costs = np.zeros(0)
            self.yields = sparse.csr_array((0, self.n_arms))
            self._cover_the_arms()
        self.n_covering = len(self)
        self.is_one_for_each_arm = actions.reveal_own_arm

    def __len__(self) -> int:
        return len(self.ids)

    def weights(self, spent: Floats) -> Floats:
        """The rewards of each arm to expect if so much is spent on each action."""
        return spent if self._actions.are_the_arms else np.asarray(spent @ self.yields)

    def by_action(self, gradients: Any) -> Any:
        """Sparse rows of gradients in the arms' weights, as gradients in what is spent."""
        return gradients if self._actions.are_the_arms else gradients @ self.yields.T

    def most_gained(self, gains: Floats, slack: float) -> float:
        """The most that a unit of cost gains by any action at all, given the worth of each reward.

        That action joins the menu if it beats all those on it by the fraction `slack`.
        """
        known = float((self.yields @ gains).max(initial=0.0))
        if self._is_whole:
            return known
        action, row = self._best_response(gains)
        gained = float((row @ gains)[0])
        if known > _CLEARLY_MORE * gained:
            better = self.ids[(self.yields @ gains).argmax()]
            raise StructureError(
                f"{type(self._structure).__name__}.best_action chose action {action}, which gains "
                f"{gained:.8g}, but action {better} gains {known:.8g}. It must return the best."
            )
        if gained > known * (1 + max(slack, _ROUNDING)):
            self._add(action, row)
        return max(known, gained)

    def _cover_the_arms(self) -> None:
        is_left = np.ones(self.n_arms)
        while is_left.any():
            action, row = self._best_response(is_left)
            if len(self) and not (row @ is_left)[0] > 0:
                return  # Under these means, no pull ever shows the arms that are left.
            self._add(action, row)
            is_left[row.indices[row.data > 0]] = 0.0

    def _add(self, action: int, row: Any) -> None:
        self.ids = np.append(self.ids, action)
        self.costs = np.append(
            self.costs, 1 if self._listed is None else self._actions.cost[action]
        )
        self.yields = sparse.vstack([self.yields, row], format="csr")

    def _best_response(self, gains: Floats) -> tuple[int, Any]:
        """The action that gains most for its cost, and its row of yields."""
        if self._listed is not None:
            action = int((self._listed @ gains).argmax())
            return action, self._listed[[action]]
        structure = self._structure
        action = best_action_of(structure, gains, self._means, count_actions(structure))
        arms = arms_of(structure, action)
        entries = (self._chances(action, len(arms)), arms, [0, len(arms)])
        return action, sparse.csr_array(entries, shape=(1, self.n_arms))

    def _yields_of_listed(self) -> Any:
        actions = self._actions
        sizes = np.diff(actions.start)
        chances = np.ones(len(actions.arms))
        if actions.hide_rewards:
            chances = np.concatenate([self._chances(*each) for each in enumerate(sizes.tolist())])
        entries = (chances / np.repeat(actions.cost, sizes), actions.arms, actions.start)
        return sparse.csr_array(entries, shape=(actions.count, self.n_arms), copy=True)

    def _chances(self, action: int, size: int) -> Sequence[float]:
        if not self._actions.hide_rewards:
            return [1.0] * size
        return chances_of(self._structure, action, size, self._means)
