"""Hypothesis strategies for the models and allocations of any structure."""

from __future__ import annotations

import numpy as np
from hypothesis import strategies as st

from purex.arrays import Floats, as_count
from purex.structure import Structure, check_structure_type
from purex.testing.pool import Pool
from purex.testing.space import Space, last_true

# How far a point strays from its start, in changes that one reward might reveal. Hypothesis
# shrinks toward the first entry of a list, and a repeated entry is drawn more often.
_SPREADS = (1.0, 0.3, 0.03, 3.0, 1.0, 30.0)
# How far a fit moves from the edge of the domain toward its middle.
_DEPTHS = (0.5, 0.1, 0.9, 0.0)
# A model that the caller gave is a start this many times as often as any other point.
_WEIGHT_OF_GIVEN = 8
# Hypothesis itself chooses this many coordinates of a noise, and a seed gives the others.
_CHOSEN_COORDINATES = 12
# One noise in this many holds only round numbers, so that its coordinates may tie.
_NOISES_PER_ROUND_ONE = 8
# Weights are within exp(±this) of one before they are normalised.
_MAX_LOG_WEIGHT = 3.5
# A change of answer is located to within this fraction of the segment that crosses it.
_EDGE_PRECISION = 1e-9

seeds = st.integers(0, 2**20)


def models(structure: Structure) -> st.SearchStrategy[Floats]:
    """Draw means, or θ, that may be the truth.

    Parameters
    ----------
    structure : Structure
        Its family, `domain` and `is_model` say what a model is. Its `sample_model`, if it has
        one, gives many of the draws.

    Returns
    -------
    hypothesis.strategies.SearchStrategy
        Arrays of length `structure.dimension`.

    Examples
    --------
    >>> import hypothesis, purex
    >>> from purex.testing import models
    >>> @hypothesis.settings(max_examples=5, deadline=None, database=None)
    ... @hypothesis.given(models(purex.BestArm(3, purex.Bernoulli())))
    ... def test_rates(mu):
    ...     assert 0 < mu.min() and mu.max() < 1
    >>> test_rates()
    """
    check_structure_type(structure)
    return models_in(Pool(Space(structure)))


def boundary_models(structure: Structure) -> st.SearchStrategy[Floats]:
    """Draw models close to where the answer changes, on either side.

    Parameters
    ----------
    structure : Structure
        The question. Where no segment of models joins two answers, a draw is just some model.

    Returns
    -------
    hypothesis.strategies.SearchStrategy
        Arrays of length `structure.dimension`.

    Examples
    --------
    >>> import hypothesis, purex
    >>> from purex.testing import boundary_models
    >>> @hypothesis.settings(max_examples=5, deadline=None, database=None)
    ... @hypothesis.given(boundary_models(purex.BestArm(2, purex.Bernoulli())))
    ... def test_near_ties(mu):
    ...     assert abs(mu[0] - mu[1]) < 0.03
    >>> test_near_ties()
    """
    check_structure_type(structure)
    return boundary_models_in(Pool(Space(structure)))


def estimates(structure: Structure) -> st.SearchStrategy[Floats]:
    """Draw what data may suggest: any means in the family's range, ties and its ends included.

    Parameters
    ----------
    structure : Structure
        The question. The draws need not obey its `domain` or `is_model`.

    Returns
    -------
    hypothesis.strategies.SearchStrategy
        Arrays of length `structure.dimension`.

    Examples
    --------
    >>> import hypothesis, purex
    >>> from purex.testing import estimates
    >>> structure = purex.BestArm(3, purex.Poisson())
    >>> @hypothesis.settings(max_examples=5, deadline=None, database=None)
    ... @hypothesis.given(estimates(structure))
    ... def test_every_estimate_has_an_answer(mu):
    ...     assert structure.answer(mu) in range(3)
    >>> test_every_estimate_has_an_answer()
    """
    check_structure_type(structure)
    return estimates_in(Pool(Space(structure)))


def allocations(n_arms: int) -> st.SearchStrategy[Floats]:
    """Draw positive weights that sum to one, from even to about a thousand times apart.

    Parameters
    ----------
    n_arms : int
        The number of weights.

    Returns
    -------
    hypothesis.strategies.SearchStrategy
        Arrays of length `n_arms`.

    Examples
    --------
    >>> import hypothesis
    >>> from purex.testing import allocations
    >>> @hypothesis.settings(max_examples=5, deadline=None, database=None)
    ... @hypothesis.given(allocations(4))
    ... def test_shares(weights):
    ...     assert weights.min() > 0 and abs(weights.sum() - 1) < 1e-12
    >>> test_shares()
    """

    def weigh(noise: Floats) -> Floats:
        weights = np.exp(np.clip(1.5 * noise, -_MAX_LOG_WEIGHT, _MAX_LOG_WEIGHT))
        return np.asarray(weights / weights.sum())

    return noises(as_count("n_arms", n_arms)).map(weigh)


@st.composite
def noises(draw: st.DrawFn, size: int) -> Floats:
    """Numbers of about unit size. They shrink to a few round ones, and may tie."""
    chosen = min(size, _CHOSEN_COORDINATES)
    noise = np.zeros(size)
    noise[:chosen] = [_tenths(byte) for byte in draw(st.binary(min_size=chosen, max_size=chosen))]
    seed = draw(seeds)
    if seed % _NOISES_PER_ROUND_ONE:
        noise += 0.7 * np.random.default_rng(seed).standard_normal(size)
    return noise


def _tenths(byte: int) -> float:
    """The bytes 0, 1, 2, 3, ... stand for 0, 0.1, −0.1, 0.2, ..., and start again after ±1.5."""
    return (byte + 1) // 2 % 16 * (0.1 if byte % 2 else -0.1)


@st.composite
def _points(draw: st.DrawFn, pool: Pool) -> Floats:
    space = pool.space
    starts = [space.origin, *space.around * _WEIGHT_OF_GIVEN, *space.landmarks, *pool.models]
    start = starts[draw(st.integers(0, len(starts) - 1))]
    return space.shift(start, draw(st.sampled_from(_SPREADS)) * draw(noises(len(start))))


@st.composite
def fits_in(draw: st.DrawFn, pool: Pool) -> Floats:
    """Points of the domain, whether or not `is_model` allows them."""
    return pool.space.into_domain(draw(_points(pool)), draw(st.sampled_from(_DEPTHS)))


@st.composite
def models_in(draw: st.DrawFn, pool: Pool) -> Floats:
    """Models from `sample_model`, from variations of rare ones, or from a walk to a fit."""
    if pool.sampler is not None and draw(st.booleans()):
        return pool.sampler.draw(draw(seeds))
    if pool.flat or (pool.rare and draw(st.booleans())):
        return pool.varied(draw(seeds))
    return pool.space.into_models(draw(fits_in(pool)), draw(st.sampled_from(pool.models))).copy()


@st.composite
def estimates_in(draw: st.DrawFn, pool: Pool) -> Floats:
    """Points of the family's range, some with an arm or two at an end of it."""
    geometry = pool.space.geometry
    mu = draw(_points(pool))
    if with_ends := [arm for arm, ends in enumerate(geometry.ends) if ends]:
        for place in draw(st.lists(st.integers(0, len(with_ends) - 1), max_size=2)):
            mu[with_ends[place]] = draw(st.sampled_from(geometry.ends[with_ends[place]]))
    return mu


@st.composite
def boundary_models_in(draw: st.DrawFn, pool: Pool) -> Floats:
    """Models near the first change of answer on the way from one model to another."""
    space = pool.space
    start = draw(models_in(pool))
    answer = space.answer(start)
    first = draw(st.integers(0, len(pool.models) - 1))
    in_turn = pool.models[first:] + pool.models[:first]
    step = next((mu for mu in in_turn if space.answer(mu) != answer), start) - start
    edge = last_true(lambda t: space.answer(start + t * step) == answer, 0.0, 1.0, _EDGE_PRECISION)
    offset = draw(st.sampled_from([-1, 1])) * 10.0 ** -draw(st.integers(2, 7))
    near = start + min(max(edge + offset, 0.0), 1.0) * step
    return space.into_models(near, start).copy()
