"""Hypothesis strategies for the models and allocations of any structure."""

from __future__ import annotations

import numpy as np
from hypothesis import strategies as st

from purex.arrays import Floats, as_count
from purex.structure import Structure, check_structure_type
from purex.testing.space import Space, last_true

_SPREADS = (1.0, 0.3, 0.03, 3.0, 1.0, 30.0)
_DEPTHS = (0.5, 0.1, 0.9, 0.0)
_DRAWN = 12  # coordinates that hypothesis chooses itself; a seed gives the others


def models(structure: Structure) -> st.SearchStrategy[Floats]:
    """Means, or θ, that may be the truth: in the family's range, the domain and `is_model`."""
    check_structure_type(structure)
    return models_in(Space(structure))


def boundary_models(structure: Structure) -> st.SearchStrategy[Floats]:
    """Models close to where the answer changes, on either side."""
    check_structure_type(structure)
    return boundary_models_in(Space(structure))


def estimates(structure: Structure) -> st.SearchStrategy[Floats]:
    """What data may suggest: any means in the family's range, ties and its ends included."""
    check_structure_type(structure)
    return estimates_in(Space(structure))


def allocations(n_arms: int) -> st.SearchStrategy[Floats]:
    """Positive weights that sum to one, from even to about a thousand times apart."""

    def weigh(noise: Floats) -> Floats:
        weights = np.exp(np.clip(1.5 * noise, -3.5, 3.5))
        return np.asarray(weights / weights.sum())

    return noises(as_count("n_arms", n_arms)).map(weigh)


@st.composite
def noises(draw: st.DrawFn, size: int) -> Floats:
    """Numbers of about unit size. They shrink to a few round ones, and may tie."""
    steps = draw(st.binary(min_size=min(size, _DRAWN), max_size=min(size, _DRAWN)))
    noise = np.zeros(size)
    noise[: len(steps)] = [(step + 1) // 2 % 16 * (0.1 if step % 2 else -0.1) for step in steps]
    seed = draw(st.integers(0, 2**20))
    if seed % 8:
        noise += 0.7 * np.random.default_rng(seed).standard_normal(size)
    return noise


@st.composite
def _points(draw: st.DrawFn, space: Space) -> Floats:
    starts = [space.origin, *space.around * 8, *space.landmarks, *space.pool]
    start = starts[draw(st.integers(0, len(starts) - 1))]
    return space.shift(start, draw(st.sampled_from(_SPREADS)) * draw(noises(len(start))))


@st.composite
def fits_in(draw: st.DrawFn, space: Space) -> Floats:
    """Points of the domain, whether or not `is_model` allows them."""
    return space.into_domain(draw(_points(space)), draw(st.sampled_from(_DEPTHS)))


@st.composite
def models_in(draw: st.DrawFn, space: Space) -> Floats:
    return space.into_models(draw(fits_in(space)), draw(st.sampled_from(space.pool))).copy()


@st.composite
def estimates_in(draw: st.DrawFn, space: Space) -> Floats:
    mu, geometry = draw(_points(space)), space.geometry
    ends = {"bernoulli": [geometry.low, geometry.high], "poisson": [0.0]}.get(geometry.kind)
    if ends:
        for arm in draw(st.lists(st.integers(0, len(mu) - 1), max_size=2)):
            mu[arm] = draw(st.sampled_from(ends))
    return mu


@st.composite
def boundary_models_in(draw: st.DrawFn, space: Space) -> Floats:
    start = draw(models_in(space))
    answer, first = space.answer(start), draw(st.integers(0, len(space.pool) - 1))
    others = (mu for mu in space.pool[first:] + space.pool[:first] if space.answer(mu) != answer)
    step = next(others, start) - start
    edge = last_true(lambda t: space.answer(start + t * step) == answer, 0.0, 1.0, 1e-9)
    offset = draw(st.sampled_from([-1, 1])) * 10.0 ** -draw(st.integers(2, 7))
    near = start + min(max(edge + offset, 0.0), 1.0) * step
    return space.into_models(near, start).copy()
