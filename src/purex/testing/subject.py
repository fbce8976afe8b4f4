"""A structure under test, and what its checks share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hypothesis import strategies as st

from purex.arrays import Floats
from purex.projection.constraints.compiler import name_piece
from purex.projection.inputs import (
    closest_point,
    gradient_of,
    set_closest_point,
    set_inputs,
    workspace_for,
)
from purex.projection.projector import Projected, Projector
from purex.structure import Structure, shortcut_applies
from purex.testing import strategies
from purex.testing.findings import NoExample, NotApplicable, Violation, counterexample
from purex.testing.pool import Pool
from purex.testing.search import search
from purex.testing.space import Space

_MIN_EXAMPLES = 10
# One question in this many is about the answer of another point than its own.
_QUESTIONS_PER_STALE_ONE = 4
# The relative errors to allow in a value from the general solver, and from the exact ones.
_CONE_TOLERANCE = 1e-4
_EXACT_TOLERANCE = 1e-6
# Rounding can explain a value of this much for each unit of weight.
_NEGLIGIBLE = 1e-13

#: An index into a list of any length, once it is reduced by that length.
choices = st.integers(0, 255)
#: The sum of the weights, which may be shares or counts.
totals = st.sampled_from([1.0, 1000.0])


@dataclass(frozen=True)
class Question:
    """The arguments of one projection."""

    answer: Any
    piece: Hashable
    weights: Floats
    mu: Floats

    def at(self, weights: Floats) -> Question:
        return replace(self, weights=weights)


Route = Callable[[Question], Projected]


class Subject:
    """A structure, the strategies that draw its examples, and the routes to its projections."""

    def __init__(
        self, structure: Structure, seed: int, effort: float, around: Sequence[Floats] = ()
    ) -> None:
        self.structure = structure
        self.seed = seed
        self.effort = effort
        self.space = Space(structure, around)
        self.geometry = self.space.geometry
        self.pool = Pool(self.space)
        self.models = strategies.models_in(self.pool)
        self.fits = strategies.fits_in(self.pool)
        self.estimates = strategies.estimates_in(self.pool)
        self.allocations = strategies.allocations(structure.n_arms)

    def scaled(self, examples: int) -> int:
        """The number of examples to try, given the number at an effort of one."""
        return max(_MIN_EXAMPLES, round(examples * self.effort))

    def search(
        self, holds: Callable[..., bool], *drawn: st.SearchStrategy[Any], examples: int, wanted: str
    ) -> str:
        """Try a property, and say on how many examples it held."""
        # The models are found before hypothesis starts, which would take that for flakiness.
        _ = self.pool.models
        try:
            valid = search(st.tuples(*drawn), holds, self.scaled(examples), self.seed, wanted)
        except NoExample as reason:
            if self.space.selective or self.pool.sampler is not None:
                raise NoExample(f"{reason} {self.pool.advice}") from None
            raise
        return f"{valid} examples"

    def ask(
        self,
        holds: Callable[[Question], bool],
        *,
        examples: int,
        points: st.SearchStrategy[Floats] | None = None,
        pieces: int = 6,
        wanted: str = "an answer with a piece that is not empty",
    ) -> str:
        """Try a property of projections, on a few pieces of each drawn answer.

        By default the point is an estimate fitted to the domain, as in a run. Now and then the
        answer is another point's: a run keeps its answer until the estimate is seen in a piece.
        """
        models = self.pool.models

        def each(mu: Floats, weights: Floats, total: float, other: int, first: int) -> bool:
            stale = other >= (_QUESTIONS_PER_STALE_ONE - 1) * len(models)
            answer = self.space.candidate(models[other % len(models)] if stale else mu, other)
            labels = self.geometry.labels(answer, mu)
            chosen = [labels[(first + i) % len(labels)] for i in range(min(pieces, len(labels)))]
            applied = [attempt(Question(answer, piece, total * weights, mu)) for piece in chosen]
            return any(applied)

        def attempt(question: Question) -> bool:
            try:
                return holds(question)
            except Exception as error:
                error.add_note(counterexample(vars(question)))
                raise

        fitted = self.estimates.map(lambda mu: self.space.into_domain(mu, depth=0.01))
        return self.search(
            each,
            self.fits | fitted if points is None else points,
            self.allocations,
            totals,
            st.integers(0, _QUESTIONS_PER_STALE_ONE * len(models) - 1),
            choices,
            examples=examples,
            wanted=wanted,
        )

    def by_constraints(self, question: Question) -> Projected:
        return self.geometry.project(**vars(question))

    def load_rows(self, answer: Any) -> Projector:
        """Kernels do not check indices, so the rows are counted before any is read."""
        projector = self.compiled
        if (count := projector.load(answer)) != len(projector.labels()):
            raise Violation(
                f"rows gave {count} rows for {len(projector.labels())} pieces.",
                "rows and pieces have drifted apart. Build one from the other.",
                answer=answer,
            )
        return projector

    def by_kernel(self, question: Question, cutoff: float | None = None) -> Projected:
        projector = self.load_rows(question.answer)
        if projector.on_demand and question.piece not in projector.labels():
            projector.extend([question.piece])
        projector.set_inputs(question.weights, question.mu)
        if cutoff is not None:
            projector.p.cutoff = cutoff
        return projector.solve(projector.labels().index(question.piece))

    def by_override(self, question: Question) -> Projected:
        answer, piece, weights, mu = vars(question).values()
        p = set_inputs(self.structure, weights, mu, self._workspace)
        p.value = 0.0
        p.size = 0
        point = self.structure.project(answer, piece, weights.copy(), mu.copy())
        set_closest_point(p, point, name_piece(self.structure, answer, piece))
        return Projected(closest_point(p), p.value, gradient_of(p))

    @functools.cached_property
    def shortcuts(self) -> dict[str, Route]:
        """The structure's own projections, by the name of their hook."""
        routes: dict[str, Route] = {}
        if self._automatic.closed_form is not None:
            routes["closed_form"] = self.by_kernel
        structure = self.structure
        if shortcut_applies(structure, "project") and not hasattr(
            structure.project, "runs_closed_form"
        ):
            routes["project"] = self.by_override
        return routes

    @property
    def routes(self) -> dict[str, Route]:
        """The projections that a run may use for a point of the domain."""
        return self.shortcuts or {"constraints": self.by_constraints}

    @property
    def compiled(self) -> Projector:
        """The projector of the compiled closed form."""
        if self._automatic.closed_form is None:
            raise NotApplicable("there is no closed_form")
        return self._automatic

    def tolerance(self, question: Question) -> float:
        """The relative error to allow in a value from the constraints."""
        kind = self.geometry.kind_of(question.answer, question.piece)
        return _CONE_TOLERANCE if kind == "cone" else _EXACT_TOLERANCE

    def negligible(self, question: Question) -> float:
        """A value too small to tell from zero."""
        geometry = self.geometry
        stretch = float((geometry.length(question.mu) / geometry.unit).max())
        return _NEGLIGIBLE * float(question.weights.sum()) * max(1.0, stretch) ** 2

    @functools.cached_property
    def _automatic(self) -> Projector:
        return Projector(self.structure)

    @functools.cached_property
    def _workspace(self) -> Any:
        return workspace_for(self.structure)
