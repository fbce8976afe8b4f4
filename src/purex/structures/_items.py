"""What the questions about items with several outcomes share."""

from __future__ import annotations

import numpy as np

from purex import limits
from purex.arrays import Floats, Matrix, as_count, as_flag
from purex.errors import InputError
from purex.families import Family
from purex.families.distributions import distribution_of
from purex.families.mixed import Families
from purex.structures._base import Builtin


class Items(Builtin):
    """A pull of an item gives a reward for each objective. Objective c of item i is arm i·d + c."""

    arm_layout = "objectives"

    def __init__(
        self,
        n_items: int,
        n_objectives: int,
        family: Families,
        independent: bool,
    ) -> None:
        self.n_objectives = as_count("n_objectives", n_objectives, 2, limits.MAX_ACTION_SIZE)
        self.n_items = as_count("n_items", n_items, 1, limits.MAX_ARMS // self.n_objectives)
        n_arms = self.n_items * self.n_objectives
        if isinstance(family, list | tuple) and len(family) not in (self.n_objectives, n_arms):
            raise InputError(
                f"family must be one family, a list of {self.n_objectives} (one for each "
                f"objective) or a list of {n_arms} (one for each arm); got {len(family)}."
            )
        super().__init__(n_arms, family)
        self.independent = as_flag("independent", independent)

    def actions(self) -> list[tuple[int, ...]]:
        return [self._arms_of(item) for item in range(self.n_items)]

    def _arms_of(self, item: int) -> tuple[int, ...]:
        return tuple(range(item * self.n_objectives, (item + 1) * self.n_objectives))

    def _table(self, mu: Floats) -> Matrix:
        """The means, with a row for each item."""
        return np.asarray(mu, dtype=np.float64).reshape(self.n_items, self.n_objectives)

    def _families_of(self, objective: int) -> list[Family]:
        """The family of each item's rewards for one objective."""
        return [self.family.of_arm(arm) for arm in range(objective, self.n_arms, self.n_objectives)]

    def _require_comparable(self, objective: int) -> None:
        """Check that the items can be compared on one objective."""
        if len({distribution_of(family).in_rates for family in self._families_of(objective)}) > 1:
            raise InputError(
                f"Objective {objective} is exponential for only some items. Comparing them with "
                "the others is not convex, so no safe statistic exists."
            )
