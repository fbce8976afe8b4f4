"""Finding models of many kinds, and judging whether enough were found to trust a pass."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Hashable, Iterator

import numpy as np

from purex.arrays import Floats, brief
from purex.errors import PurexError
from purex.structure import defines_method
from purex.testing.findings import Caveat, NoExample, Violation
from purex.testing.sampler import Sampler
from purex.testing.space import Space
from purex.testing.variations import vary, with_few_values

_WALKED_MODELS = 40
# Where `is_model` blocks some coordinates, the walk heads for this many targets between models.
_TARGETS_PER_MODEL = 8
_GUESSES = 500
_SAMPLES = 120
_RANDOM_POINTS = 100
# Models are rare if they make up less than this share of random points of the domain.
_RARE_SHARE = 0.1
# Models are flat if a random step of this spread leaves fewer than this share of them models.
_NUDGE = 1e-3
_FLAT_SHARE = 0.25
# Two means whose gap, in lengths, is between these may be taken for equal by `is_model` alone.
_ROUNDING = 1e-12
_WIDEST_TOLERANCE = 1e-4
# The search for further answers takes this many steps, and ends early at this many answers.
_EXPLORING_STEPS = 800
_MAX_ANSWERS = 40
_MODELS_PER_ANSWER = 3
# One step in this many crosses a piece, which costs far more than a variation does.
_STEPS_PER_CROSSING = 4
_VARIATIONS_PER_DRAW = 8
# Rare models should show this share of as many answers as random estimates have, counting at most
# this many. A `sample_model` is its author's word on what the models are, so there a shortfall is
# only a warning, down to the last share.
_WANTED_SHARE_OF_ANSWERS = 0.75
_MAX_COUNTED_ANSWERS = 24
_LEAST_SHARE_WHEN_SAMPLED = 0.25
_SHUFFLES = 12


class Pool:
    """The models of one structure from which every search starts."""

    def __init__(self, space: Space) -> None:
        self.space = space
        structure = space.structure
        self.sampler = Sampler(structure) if defines_method(structure, "sample_model") else None

    @functools.cached_property
    def models(self) -> list[Floats]:
        """Models with as many different answers as could be found."""
        space = self.space
        starts = [*space.around, *self._samples, *self._walked]
        if self.rare or len({space.answer(mu) for mu in starts}) == 1:
            explored = self._explore(starts)
            # A walk gets nowhere among flat models, so it would only add copies of its start.
            return [*self._samples, *explored, *([] if self.flat else self._walked)]
        return [*self._samples, *self._walked]

    @functools.cached_property
    def answers(self) -> list[Hashable]:
        """The distinct answers of the models."""
        return list(dict.fromkeys(map(self.space.answer, self.models)))

    @functools.cached_property
    def rare(self) -> bool:
        """Whether random points of the domain are seldom models."""
        if not self.space.selective:
            return False
        return bool(np.mean([self.space.is_model(mu) for mu in self._random_points]) < _RARE_SHARE)

    @functools.cached_property
    def flat(self) -> bool:
        """Whether the models fill no volume, as matrices of rank one do not.

        `is_model` must then allow for rounding. The points that it lets in for that reason alone
        need lie in no piece, so the checks keep away from them.
        """
        if not self.rare:
            return False
        rng = np.random.default_rng(3)
        nudged = [self.space.scatter(mu, rng, _NUDGE) for mu in self._samples or self._walked]
        return bool(np.mean([self.space.is_model(mu) for mu in nudged]) < _FLAT_SHARE)

    @property
    def advice(self) -> str:
        """What an author can do when too few models are found."""
        if self.sampler is not None:
            return "Spread the draws of sample_model(rng) over every answer that a model can have."
        return "Define sample_model(rng), to draw models with every answer that a model can have."

    def accepts(self, mu: Floats) -> bool:
        """Whether means are a model, and not just by the grace of a tolerance in `is_model`."""
        if self.flat:
            gaps = np.diff(np.sort(mu)) / self.space.geometry.length(mu).min()
            if ((gaps > _ROUNDING) & (gaps < _WIDEST_TOLERANCE)).any():
                return False
        return self.space.admits(mu)

    def varied(self, seed: int) -> Floats:
        """One of the models, after those of a few random variations that keep it a model."""
        rng = np.random.default_rng(seed)
        mu = self.models[rng.integers(len(self.models))]
        for _ in range(_VARIATIONS_PER_DRAW):
            trial = self._vary(mu, rng)
            if self.accepts(trial):
                mu = trial
        return mu.copy()

    def require_variety(self, also_seen: set[Hashable]) -> None:
        """Refuse to vouch for the pieces if the models tried have too few of the answers."""
        seen = also_seen | set(self.answers)
        if len(seen) == 1:
            raise NoExample(
                "No valid example was found with a second answer: the checks saw only one answer, "
                f"{brief(self.answers[0])}, among all the models that they found. {self.advice}"
            )
        if not self.rare:
            return
        of_estimates = dict.fromkeys(map(self.space.answer, self._random_points))
        share = len(seen) / min(len(of_estimates), _MAX_COUNTED_ANSWERS)
        if share >= _WANTED_SHARE_OF_ANSWERS or self._exchangeable():
            return
        unseen = next(answer for answer in of_estimates if answer not in seen)
        shortfall = (
            f"The models that were found have only {len(seen)} answers, where random estimates "
            f"have {len(of_estimates)}. None has the answer {brief(unseen)}, for one, so a piece "
            f"that only such a model needs could be missing unnoticed. {self.advice}"
        )
        if self.sampler is not None and share >= _LEAST_SHARE_WHEN_SAMPLED:
            raise Caveat(shortfall)
        raise NoExample(shortfall)

    def _exchangeable(self) -> bool:
        """Whether models stay models in any order of the arms. Variations then reach them all."""
        rng = np.random.default_rng(5)
        richest = max(self.models, key=lambda mu: len(np.unique(mu)))
        return all(self.space.admits(rng.permutation(richest)) for _ in range(_SHUFFLES))

    @functools.cached_property
    def _random_points(self) -> list[Floats]:
        rng = np.random.default_rng(4)
        return [self.space.anywhere(rng) for _ in range(_RANDOM_POINTS)]

    @functools.cached_property
    def _samples(self) -> list[Floats]:
        """The draws of `sample_model` that are models. A check of its own reports the others."""
        samples = []
        if self.sampler is not None:
            for seed in range(_SAMPLES):
                with contextlib.suppress(Violation):
                    samples.append(self.sampler.draw(seed))
        return samples

    @functools.cached_property
    def _walked(self) -> list[Floats]:
        """Models along a walk that heads for one random point of the domain after another."""
        space = self.space
        rng = np.random.default_rng(2)
        mu = self._first_model(rng)
        walked = []
        for _ in range(_WALKED_MODELS):
            for _ in range(_TARGETS_PER_MODEL if space.selective else 1):
                mu = space.into_models(space.anywhere(rng), mu)
            walked.append(mu)
        return walked

    def _first_model(self, rng: np.random.Generator) -> Floats:
        for mu in self._guesses(rng):
            if self.space.is_model(mu):
                return mu
        if self.sampler is not None:
            # None of its draws was a model, so this raises the violation that says why.
            self.sampler.draw(0)
        raise NoExample(
            "No valid example was found: is_model refused every point of the domain that was "
            f"tried. {self.advice} Or give one model, as a problem's means or as around=[mu]."
        )

    def _guesses(self, rng: np.random.Generator) -> Iterator[Floats]:
        space = self.space
        yield from space.around
        yield from self._samples
        for turn in range(_GUESSES):
            centre = space.landmarks[turn % len(space.landmarks)]
            mu = space.shift(centre, rng.standard_normal(len(centre)) * 10 ** rng.uniform(-2, 1))
            increasing = np.sort(mu)
            for guess in (mu, increasing, increasing[::-1], np.full(len(mu), mu[0])):
                yield space.into_domain(guess.copy(), rng.random())
            yield space.into_domain(with_few_values(mu, rng), rng.random())

    def _explore(self, starts: list[Floats]) -> list[Floats]:
        """A few models for each answer that variations and steps across pieces lead to."""
        space = self.space
        rng = np.random.default_rng(6)
        by_answer: dict[Hashable, list[Floats]] = {}

        def keep(mu: Floats) -> None:
            kept = by_answer.setdefault(space.answer(mu), [])
            is_new = not any(np.array_equal(mu, other) for other in kept)
            if is_new and len(kept) < _MODELS_PER_ANSWER:
                kept.append(mu)

        for mu in starts:
            keep(mu)
        for step in range(_EXPLORING_STEPS):
            if len(by_answer) >= _MAX_ANSWERS:
                break
            # The latest answers are favoured, as their neighbours are the least explored.
            place = math.floor(len(by_answer) * rng.random() ** 0.5)
            kept = list(by_answer.values())[place]
            mu = kept[rng.integers(len(kept))]
            crossing = step % _STEPS_PER_CROSSING == 0
            for trial in self._cross(mu, rng) if crossing else [self._vary(mu, rng)]:
                if self.accepts(trial):
                    keep(trial)
        return [mu for kept in by_answer.values() for mu in kept]

    def _vary(self, mu: Floats, rng: np.random.Generator) -> Floats:
        return vary(mu, self.space.shift(mu, rng.standard_normal(len(mu))), rng)

    def _cross(self, mu: Floats, rng: np.random.Generator) -> list[Floats]:
        geometry = self.space.geometry
        # A broken piece only costs a model here; the checks will say what is wrong with it.
        with contextlib.suppress(PurexError):
            answer = self.space.answer(mu)
            if labels := geometry.labels(answer, mu):
                piece = labels[rng.integers(len(labels))]
                points = self.space.across(answer, piece, geometry.even, mu)
                return points[:1] if self.flat else points[::-1]
        return []
