"""Drawing from a structure's `sample_model`, without taking its word that the draws are models."""

from __future__ import annotations

import functools

import numpy as np

from purex.arrays import Floats, brief
from purex.errors import InputError
from purex.projection.inputs import as_model
from purex.projection.projector import Projector
from purex.structure import Structure
from purex.testing.findings import Violation


class Sampler:
    """The `sample_model` hook of one structure."""

    def __init__(self, structure: Structure) -> None:
        self._structure = structure

    def draw(self, seed: int) -> Floats:
        """The model that the hook gives for this seed. Anything but a model is a violation."""
        structure = self._structure
        drawn = structure.sample_model(np.random.default_rng(seed))
        call = f"sample_model(np.random.default_rng({seed}))"
        try:
            mu = as_model(structure, drawn)
        except InputError as error:
            raise Violation(
                f"{call} returned {brief(drawn)}. {error}",
                f"it must return a flat array of {structure.dimension} numbers, as answer takes.",
            ) from None
        if not structure.is_model(mu.copy()):
            raise Violation(
                f"{call} returned means that is_model refuses.",
                "the two describe different sets, or is_model allows nothing for rounding.",
                mu=mu,
            )
        try:
            return self._projector.true_model(mu)
        except InputError:
            raise Violation(
                f"{call} returned means outside the domain.",
                "it forgets a constraint of domain.",
                mu=mu,
            ) from None

    @functools.cached_property
    def _projector(self) -> Projector:
        return Projector(self._structure, "constraints")
