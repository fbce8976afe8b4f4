"""That the relaxation asks the same question, and is sound as a structure in its own right."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from purex.arrays import Floats, brief
from purex.structure import Structure, shortcut_applies
from purex.testing.checks import cover, hooks, projection, promises, ties, units
from purex.testing.claim import Claim
from purex.testing.findings import NotApplicable, Violation
from purex.testing.space import Space
from purex.testing.subject import Subject

_CHECKS_OF_RELAXATIONS = (
    hooks.pieces_are_convex,
    promises.rows_match_pieces,
    projection.projection_is_feasible,
    projection.projection_is_optimal,
    promises.cutoff_is_respected,
    promises.valid_outside_domain,
    promises.separable_pieces_are_boxes,
    promises.comparisons_are_few,
    promises.pieces_within_is_complete,
    ties.ties_are_never_decided,
    units.shortcuts_ignore_units,
)


def relaxation_covers_alternative(subject: Subject) -> str:
    """The relaxation's pieces cover every model in which its answer is wrong."""
    relaxed = Space(_relaxation(subject.structure))
    geometry = relaxed.geometry
    noise = np.random.default_rng(subject.seed).standard_normal(subject.structure.n_arms)

    def distance(answer: Any, piece: Any, means: Floats) -> float:
        return geometry.apart(means, geometry.project(answer, piece, geometry.even, means).point)

    def answer_of(means: Floats) -> Any:
        # Raw means need not fit the features, and can have answers that no model has. So half of
        # them are disturbed, as chosen by a low bit of the first mean, which a replay repeats.
        disturbed = means.tobytes()[1] % 2
        return relaxed.answer(relaxed.shift(means, noise * disturbed))

    cause = "the relaxation asks another question, or assumes what the structure does not."
    claim = Claim(subject.pool, geometry, subject.structure.arm_means, distance, cause)
    return cover.search_for_gaps(subject, claim, answer_of, seen=set(), examples=50)


def relaxation_passes_checks(subject: Subject) -> str:
    """The relaxation's own shortcuts agree with its constraints."""
    inner = Subject(_relaxation(subject.structure), subject.seed, subject.effort / 2)
    passed = 0
    for check in _CHECKS_OF_RELAXATIONS:
        try:
            with contextlib.suppress(NotApplicable):
                check(inner)
                passed += 1
        except Violation as found:
            what = f"{inner.structure!r} fails {check.__name__}. {found.what}"
            raise Violation(what, found.cause, **found.example) from found
    return f"{passed} checks"


def _relaxation(structure: Structure) -> Structure:
    relaxed = structure.relaxation() if shortcut_applies(structure, "relaxation") else None
    if relaxed is None:
        raise NotApplicable("there is no relaxation")
    if (
        not isinstance(relaxed, Structure)
        or relaxed.features is not None
        or relaxed.n_arms != structure.n_arms
        or relaxed.family != structure.family
    ):
        raise Violation(
            f"relaxation returned {brief(relaxed)}.",
            "it must be a structure with the same arms and family, and no features.",
        )
    return relaxed
