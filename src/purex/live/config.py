"""What is fixed when an experiment starts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

import purex
from purex import registry
from purex.arrays import as_count, as_delta, brief
from purex.engine.engine import Engine
from purex.errors import InputError
from purex.evidence.monitor import Monitor
from purex.files.problem import name_arms
from purex.sampling.base import SamplingRule
from purex.stopping.base import StoppingRule
from purex.storage.descriptions import Description, describe, restore
from purex.storage.store import Store
from purex.structure import Structure, check_structure_type


@dataclass(frozen=True)
class ExperimentConfig:
    structure: Structure
    delta: float
    budget: int | None
    seed: int  # as the engine takes it
    sampling: SamplingRule
    stopping: StoppingRule
    projector: str
    arms: tuple[str, ...]
    items: tuple[str, ...] | None

    def engine(self) -> Engine:
        return Engine(
            self.structure, self.delta, self.sampling, self.stopping, projector=self.projector
        )

    def monitor(self) -> Monitor:
        """One that tests at the same moments as the engine's."""
        follows = self.sampling.follows_threshold
        return Monitor(
            self.structure, self.stopping, self.delta, projector=self.projector, follows=follows
        )

    def header(self) -> Description:
        """The plan as plain data."""
        return {
            "made_by": f"purex {purex.__version__}",
            "structure": describe("structure", self.structure),
            "sampling": describe("sampling rule", self.sampling),
            "stopping": describe("stopping rule", self.stopping),
            "delta": self.delta,
            "budget": self.budget,
            "seed": self.seed,
            "projector": self.projector,
            "arms": self.arms,
            "items": self.items,
        }


def new_plan(
    structure: Structure,
    delta: Any,
    budget: Any,
    seed: Any,
    sampling: Any,
    stopping: Any,
    projector: str,
    arms: Any,
) -> ExperimentConfig:
    check_structure_type(structure)
    return ExperimentConfig(
        structure,
        as_delta(delta),
        None if budget is None else as_count("budget", budget),
        int(generator(seed).random() * 2**53),
        registry.sampling_rule(sampling),
        registry.stopping_rule(stopping),
        projector,
        *name_arms(structure, arms),
    )


def stored_plan(store: Store, structure: Any, sampling: Any, stopping: Any) -> ExperimentConfig:
    """The plan in a store. Objects that are given stand in for those it names."""
    header = store.document("experiment")
    if structure is not None:
        check_structure_type(structure)
    sampling = None if sampling is None else registry.sampling_rule(sampling)
    stopping = None if stopping is None else registry.stopping_rule(stopping)
    plan = ExperimentConfig(
        restore("structure", header["structure"], structure, store.name),
        header["delta"],
        header["budget"],
        header["seed"],
        restore("sampling rule", header["sampling"], sampling, store.name),
        restore("stopping rule", header["stopping"], stopping, store.name),
        header["projector"],
        tuple(header["arms"]),
        header["items"] and tuple(header["items"]),
    )
    if plan.structure.n_arms != len(plan.arms):
        raise InputError(
            f"{store.name} has {len(plan.arms)} arms, but its structure now has "
            f"{plan.structure.n_arms}."
        )
    return plan


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed must be a whole number, zero or more; got {brief(seed)}.") from None
