"""Changes that often lead from one model to another where a random step never would.

Means that take a few distinct values, or are sparse, or have a fixed sum, fill no volume. Such sets
are usually closed under some of the changes here. `is_model` has the last word on each.
"""

from __future__ import annotations

import numpy as np

from purex.arrays import Floats


def vary(mu: Floats, fresh: Floats, rng: np.random.Generator) -> Floats:
    """A copy of `mu` with one random change, which takes any new values from the means `fresh`."""
    change = _CHANGES[rng.integers(len(_CHANGES))]
    return change(mu.copy(), fresh, rng)


def with_few_values(mu: Floats, rng: np.random.Generator) -> Floats:
    """Means that take only some of the values in `mu`."""
    values = mu[: rng.integers(1, len(mu) + 1)]
    return np.asarray(rng.permutation(np.resize(values, len(mu))))


def _shuffle(mu: Floats, fresh: Floats, rng: np.random.Generator) -> Floats:
    return np.asarray(rng.permutation(mu))


def _swap_two(mu: Floats, fresh: Floats, rng: np.random.Generator) -> Floats:
    pair = rng.integers(len(mu), size=2)
    mu[pair] = mu[pair[::-1]]
    return mu


def _slide(mu: Floats, fresh: Floats, rng: np.random.Generator) -> Floats:
    """Moves a shape, such as a peak, along the arms. The first or the last mean fills in."""
    arms = np.arange(len(mu))
    return np.asarray(mu.take(arms + rng.integers(-len(mu), len(mu)) // 2, mode="clip"))


def _copy_one(mu: Floats, fresh: Floats, rng: np.random.Generator) -> Floats:
    mu[rng.integers(len(mu))] = rng.choice(mu)
    return mu


def _replace_one(mu: Floats, fresh: Floats, rng: np.random.Generator) -> Floats:
    mu[rng.integers(len(mu))] = rng.choice(fresh)
    return mu


def _replace_equals(mu: Floats, fresh: Floats, rng: np.random.Generator) -> Floats:
    mu[mu == rng.choice(mu)] = rng.choice(fresh)
    return mu


def _scale(mu: Floats, fresh: Floats, rng: np.random.Generator) -> Floats:
    return mu * rng.uniform(0.5, 1.5)


def _translate(mu: Floats, fresh: Floats, rng: np.random.Generator) -> Floats:
    return mu + float(fresh.mean() - mu.mean())


_CHANGES = (
    _shuffle,
    _swap_two,
    _slide,
    _copy_one,
    _replace_one,
    _replace_equals,
    _scale,
    _translate,
)
