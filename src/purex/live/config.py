"""What is fixed when an experiment starts."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import purex
from purex import registry
from purex.actions import actions_of, as_max_cost
from purex.arrays import as_count, as_delta, brief
from purex.engine.engine import Engine
from purex.errors import InputError
from purex.evidence.monitor import Monitor
from purex.families.mixed import Mixed
from purex.files.problem import name_arms
from purex.live.catalog import ActionCatalog, Catalog, catalog_of
from purex.live.items.shared import SharedItems, stored_items
from purex.sampling.base import SamplingRule
from purex.stopping.base import StoppingRule
from purex.storage.descriptions import Description, describe, is_same, restore
from purex.storage.store import Store
from purex.structure import Structure, check_structure_type

# A uniform float is a whole multiple of 2⁻⁵³, so this factor turns it into a whole number exactly.
_DISTINCT_SEEDS = 2**53


@dataclass(frozen=True)
class ExperimentConfig:
    """The arguments of an `Experiment`, checked, and with the rules' names resolved."""

    structure: Structure
    delta: float
    budget: int | None
    #: The engine's seed, which is drawn from the one that the user gave.
    seed: int
    sampling: SamplingRule
    stopping: StoppingRule
    projector: str
    arms: tuple[str, ...]
    #: The names of the items if the structure has an `arm_layout`; otherwise None.
    items: tuple[str, ...] | None
    #: If purex chose rules that cannot take earlier data, the two that then replace them.
    with_earlier_data: tuple[str, str] | None = None
    #: The cost of each action; None if each costs one.
    costs: tuple[float, ...] | None = None
    max_cost: float | None = None
    #: The items that every arm is scored on; None if each pull is drawn afresh.
    shared: SharedItems | None = None
    #: Whether no rule was named, so that the experiment may yet go by period.
    chose_rules: bool = False

    @property
    def sampling_name(self) -> str:
        return self.sampling.name or type(self.sampling).__name__

    @functools.cached_property
    def catalog(self) -> Catalog:
        """What can be pulled."""
        return catalog_of(self.structure, self.arms)

    def for_earlier_data(self) -> ExperimentConfig:
        """The configuration once there are earlier rewards, which come before any ticket."""
        if self.with_earlier_data is None:
            return self
        sampling, stopping = registry.rules(*self.with_earlier_data)
        return replace(self, sampling=sampling, stopping=stopping, with_earlier_data=None)

    def new_engine(self) -> Engine:
        """An engine to choose pulls. A rule that does not suit the structure refuses it here."""
        shared = self.shared
        return Engine(
            self.structure,
            self.delta,
            self.sampling,
            self.stopping,
            projector=self.projector,
            costs=self.costs,
            items=None if shared is None else shared.count or math.inf,
            about=None if shared is None else shared.about,
        )

    def new_monitor(self) -> Monitor:
        """A monitor with no sampling rule, which tests at the same moments as an engine's would."""
        return Monitor(
            self.structure,
            self.stopping,
            self.delta,
            projector=self.projector,
            actions=actions_of(self.structure, self.costs),
            may_target_relaxed=self.sampling.follows_threshold,
        )

    def header(self) -> Description:
        """The configuration as plain data, for a store to keep."""
        structure = describe("structure", self.structure)
        header = {
            "made_by": f"purex {purex.__version__}",
            "structure": structure,
            "sampling": describe("sampling rule", self.sampling),
            "stopping": describe("stopping rule", self.stopping),
            "delta": self.delta,
            "budget": self.budget,
            "seed": self.seed,
            "projector": self.projector,
            "arms": self.arms,
            "items": self.items,
        }
        if self.with_earlier_data is not None:
            header["with_earlier_data"] = self.with_earlier_data
        if self.chose_rules:
            header["chose_rules"] = True
        if extensions := self._extensions(structure["recipe"] or {}):
            header["extensions"] = extensions
        return header

    def _extensions(self, recipe: Description) -> dict[str, Any]:
        """The settings of all that the experiment needs beyond format 1 of the store."""
        catalog = self.catalog
        has_families = isinstance(self.structure.family, Mixed) or isinstance(
            recipe.get("family"), list
        )
        settings = {
            "actions": catalog.fingerprint() if isinstance(catalog, ActionCatalog) else None,
            "costs": self.costs,
            "families": has_families or None,
            "items": None if self.shared is None else self.shared.settings(),
            "max_cost": self.max_cost,
        }
        return {name: value for name, value in settings.items() if value is not None}


def new_config(
    structure: Structure,
    delta: Any,
    budget: Any,
    seed: Any,
    sampling: Any,
    stopping: Any,
    projector: str,
    arms: Any,
    costs: Any,
    max_cost: Any,
    shared: SharedItems | None = None,
) -> ExperimentConfig:
    """The configuration of a new experiment, if its arguments are acceptable."""
    check_structure_type(structure)
    if costs is not None:
        costs = tuple(actions_of(structure, costs).cost.tolist())
    if shared is None:
        rules = registry.rules_for(structure, sampling, stopping, projector)
    else:
        rules = registry.rules_for_items(sampling, stopping)
    chose_rules = sampling is None and stopping is None and shared is None
    may_change = chose_rules and rules[1].needs_blocks
    return ExperimentConfig(
        structure,
        as_delta(delta),
        None if budget is None else as_count("budget", budget),
        int(generator(seed).random() * _DISTINCT_SEEDS),
        *rules,
        projector,
        *name_arms(structure, arms),
        (registry.GENERAL_SAMPLING, registry.GENERAL_STOPPING) if may_change else None,
        costs,
        as_max_cost(max_cost),
        shared,
        chose_rules,
    )


def stored_config(
    store: Store, structure: Any, sampling: Any, stopping: Any, items: Any = None
) -> ExperimentConfig:
    """The configuration in a store. Objects that are given stand in for those it names."""
    header = store.header
    extensions = header.get("extensions", {})
    if structure is not None:
        check_structure_type(structure)
    if header.get("with_earlier_data") is not None:
        # Purex chose the rules, and only the events show which are in force: see `check_rules`.
        sampling = stopping = None
    sampling = None if sampling is None else registry.sampling_rule(sampling)
    stopping = None if stopping is None else registry.stopping_rule(stopping)
    config = ExperimentConfig(
        structure=restore("structure", header["structure"], structure, store.name),
        delta=header["delta"],
        budget=header["budget"],
        seed=header["seed"],
        sampling=restore("sampling rule", header["sampling"], sampling, store.name),
        stopping=restore("stopping rule", header["stopping"], stopping, store.name),
        projector=header["projector"],
        arms=tuple(header["arms"]),
        items=header["items"] and tuple(header["items"]),
        with_earlier_data=header.get("with_earlier_data"),
        costs=tuple(extensions["costs"]) if "costs" in extensions else None,
        max_cost=extensions.get("max_cost"),
        shared=stored_items(extensions.get("items"), items, store.name),
        chose_rules=header.get("chose_rules", False),
    )
    if config.structure.n_arms != len(config.arms):
        raise InputError(
            f"{store.name} has {len(config.arms)} arms, but its structure now has "
            f"{config.structure.n_arms}."
        )
    if not _has_actions(config.catalog, extensions.get("actions")):
        raise InputError(
            f"{store.name} was made when {type(config.structure).__name__} had other actions, so "
            "its tickets would be misread. Open it with the structure as it was."
        )
    return config


def _has_actions(catalog: Catalog, fingerprint: dict[str, Any] | None) -> bool:
    """Whether the catalog's actions are those that a store was made with."""
    if not isinstance(catalog, ActionCatalog):
        return fingerprint is None
    if fingerprint is None or fingerprint["count"] != catalog.n_actions:
        return False
    return catalog.fingerprint(fingerprint["step"]) == fingerprint


def check_rules(config: ExperimentConfig, sampling: Any, stopping: Any, store: str) -> None:
    """Refuse rules that were given to `open`, unless they are those that purex chose."""
    for keyword, given, in_force, resolve in (
        ("sampling", sampling, config.sampling, registry.sampling_rule),
        ("stopping", stopping, config.stopping, registry.stopping_rule),
    ):
        if given is not None and not is_same(in_force, resolve(given)):
            raise InputError(
                f"{store} was made with no rule named, and purex chose the {keyword} rule "
                f"{in_force.name!r} for it. Open it without {keyword}=, or name the rule when "
                "you start an experiment."
            )


def require_totals(stopping: StoppingRule) -> None:
    """Refuse a stopping rule that cannot start from earlier rewards."""
    if stopping.needs_blocks:
        raise InputError(
            f"The stopping rule {stopping.name!r} must see each pull of this experiment, so it "
            "cannot take totals or earlier data. Use 'mixture', or name no rule."
        )


def generator(seed: Any) -> np.random.Generator:
    """NumPy's generator for a user's seed, if the seed is acceptable."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed must be a whole number, zero or more; got {brief(seed)}.") from None
