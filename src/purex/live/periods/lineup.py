"""The arms of an experiment by period, which may change, and the variants that they make up.

A *variant* is what traffic is sent to: an arm, or an item with all its outcomes.
"""

from __future__ import annotations

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

from purex.arrays import as_count, brief
from purex.errors import InputError, suggestion
from purex.files.problem import as_names
from purex.live.config import ExperimentConfig
from purex.printing import printable
from purex.structure import JOINS, OBJECTIVES, layout_of
from purex.structures.resizing import with_arm_added, without_arm

_JOIN = JOINS[OBJECTIVES]


@dataclass(frozen=True)
class Lineup:
    """The question and its arms, between one change of the arms and the next."""

    config: ExperimentConfig

    @functools.cached_property
    def variants(self) -> dict[str, tuple[int, ...]]:
        """The indices of each variant's arms, by its name."""
        catalog = self.config.catalog
        if catalog.n_actions <= len(self.config.arms):
            pulls = [catalog.ticket(0, action) for action in range(catalog.n_actions)]
            variants = {pull.name: pull.arms for pull in pulls}
            revealed = sorted(arm for arms in variants.values() for arm in arms)
            if revealed == list(range(len(self.config.arms))):
                return variants
        raise InputError(
            f"Several actions of {type(self.config.structure).__name__} reveal the same arm, so "
            "counts by arm would not say where the traffic went. Use tickets: ask and tell."
        )

    def index(self, variant: Any) -> int:
        """The index of a variant that is given by index or by name."""
        names = list(self.variants)
        if not isinstance(variant, str):
            return as_count("An arm", variant, 0, len(names) - 1)
        if variant not in names:
            raise InputError(
                f"There is no arm {variant!r}. {printable(suggestion(variant, names))}"
            )
        return names.index(variant)

    def adding(self, name: str) -> Lineup:
        """The lineup with a new variant, which comes last."""
        config = self._changeable()
        if not isinstance(name, str):
            raise InputError(f"A new arm needs a name; got {brief(name)}.")
        names = as_names([*self.variants, name])
        structure = with_arm_added(config.structure)
        if config.items is None:
            return Lineup(dataclasses.replace(config, structure=structure, arms=names))
        first = next(iter(self.variants.values()))
        added = [names[-1] + _JOIN + config.arms[arm].rpartition(_JOIN)[2] for arm in first]
        arms = as_names([*config.arms, *added])
        return Lineup(dataclasses.replace(config, structure=structure, arms=arms, items=names))

    def dropping(self, name: str) -> Lineup:
        """The lineup without a variant. Those after it move up."""
        config, index = self._changeable(), self.index(name)
        structure = without_arm(config.structure, index)
        arms = tuple(each for arm, each in enumerate(config.arms) if arm not in self.variants[name])
        items = config.items and (*config.items[:index], *config.items[index + 1 :])
        return Lineup(dataclasses.replace(config, structure=structure, arms=arms, items=items))

    def _changeable(self) -> ExperimentConfig:
        config = self.config
        if config.costs is not None:
            raise InputError(
                "The arms of an experiment with costs cannot change. Start one without costs."
            )
        if config.items is not None and layout_of(config.structure) != OBJECTIVES:
            raise InputError("The items of duels cannot change. Start a new experiment.")
        return config
